const isSystemDark = () => matchMedia("(prefers-color-scheme: dark)").matches;

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

/** Switch between light and dark. Switching to the system's theme removes the override. */
export function toggleTheme() {
  const systemTheme = isSystemDark() ? "dark" : "light";
  const nextTheme = (localStorage.getItem("theme") ?? systemTheme) === "dark" ? "light" : "dark";
  if (nextTheme === systemTheme) localStorage.removeItem("theme");
  else localStorage.setItem("theme", nextTheme);
  applyTheme();
}
