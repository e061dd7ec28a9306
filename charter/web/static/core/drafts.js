// Unsaved input, stored in sessionStorage so that it survives navigation and reloads.

const draftCache = new Map();
let scope = "";

/** Namespace drafts by repository `name`, because one tab can show several repositories in turn. */
export function setDraftScope(name) {
  scope = name;
}

const getStorageKey = (name) => `draft ${scope} ${name}`;

export function readDraft(name) {
  const key = getStorageKey(name);
  if (!draftCache.has(key)) draftCache.set(key, JSON.parse(sessionStorage.getItem(key)));
  return draftCache.get(key);
}

export function saveDraft(name, value) {
  draftCache.set(getStorageKey(name), value);
  try {
    sessionStorage.setItem(getStorageKey(name), JSON.stringify(value));
  } catch {
    // The storage quota is exceeded. Remove the older value so that a reload does not restore it.
    sessionStorage.removeItem(getStorageKey(name));
  }
}

export function deleteDraft(name) {
  draftCache.delete(getStorageKey(name));
  sessionStorage.removeItem(getStorageKey(name));
}
