import { h, render } from "../core/dom.js";
import { saveToken } from "../core/token.js";
import { ICON_URL, renderError, renderMessage } from "../ui/components.js";
import { closePage } from "./router.js";

const INVALID_TOKEN_ERROR = { message: "That token was refused.", hint: "Each start of the server makes a new one." };

export function showSignIn({ wasRejected }) {
  if (document.querySelector(".sign-in")) return;
  closePage();
  const screen = Object.assign(document.createElement("div"), { className: "sign-in" });
  document.body.append(screen);
  const tokenField = { name: "token", type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" };
  render(
    screen,
    h(
      "form.stack",
      { onsubmit: handleSubmit },
      h("img", { src: ICON_URL, alt: "" }),
      h("h1", "Open the workspace"),
      h("p", renderMessage("Paste the link or the token that `charter serve` printed.")),
      wasRejected && renderError(INVALID_TOKEN_ERROR),
      h("input", { ...tokenField, "aria-label": "Token" }),
      h("button.primary", "Open"),
    ),
  );
  screen.querySelector("input").focus();
}

function handleSubmit(event) {
  event.preventDefault();
  const input = event.target.elements.token.value.trim();
  saveToken(new URLSearchParams(input.split("#")[1]).get("token") ?? input);
  location.reload();
}
