import { get } from "../core/api.js";

let kinds;

/** Return the kind definitions by name. They are cached, because they are constant while the server runs. */
export async function loadKinds() {
  kinds ??= new Map((await get("/kinds")).map((kind) => [kind.name, kind]));
  return kinds;
}

export const pluralizeNoun = (noun) => (noun === "criterion" ? "criteria" : `${noun.replace(/y$/, "ie")}s`);
export const getPropertyName = (field) => field.name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
export const getFieldLabel = (field) => field.name.split("_").at(-1);

export function listStatuses(kind) {
  const derivedStatuses = [...(kind.name === "checklist" ? ["passed"] : []), "suspect", "expired", "withdrawn"];
  return [kind.firstStatus, ...kind.moves.map(({ to }) => to), ...derivedStatuses];
}
