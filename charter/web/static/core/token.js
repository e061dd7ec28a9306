// The API token is stored in sessionStorage and removed from the URL.

const TOKEN_REQUEST_TIMEOUT_MS = 150;
const tokenChannel = new BroadcastChannel("token");

export const getToken = () => sessionStorage.getItem("token");
export const saveToken = (value) => sessionStorage.setItem("token", value);

/** Load the token from the URL, sessionStorage or another tab. Return whether a well-formed token is available. */
export async function initializeToken() {
  const [, urlToken] = location.hash.match(/^#token=([^&]*)/) ?? [];
  if (urlToken !== undefined) {
    saveToken(new URLSearchParams(`token=${urlToken}`).get("token"));
    history.replaceState(null, "", "/#/");
  }
  if (!getToken()) await requestTokenFromOtherTabs();
  // Only the focused tab responds, so a link opened in a new tab inherits the token of its source tab.
  tokenChannel.onmessage = ({ data }) =>
    data.isTokenRequest && document.hasFocus() && tokenChannel.postMessage({ token: getToken() });
  // An HTTP header value must be ASCII.
  return /^[ -~]+$/.test(getToken() ?? "");
}

function requestTokenFromOtherTabs() {
  return new Promise((resolve) => {
    tokenChannel.onmessage = ({ data }) => data.token && resolve(saveToken(data.token));
    tokenChannel.postMessage({ isTokenRequest: true });
    setTimeout(resolve, TOKEN_REQUEST_TIMEOUT_MS);
  });
}
