// The page follows the system's light or dark until the user picks one.
const KEY = "wavemir.theme";

export function restoreTheme(): void {
  try {
    document.documentElement.style.colorScheme = localStorage.getItem(KEY) ?? "";
  } catch {
    // Storage is switched off, so nothing was picked.
  }
}

export function toggleTheme(): void {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (style.colorScheme || system) === "dark" ? "light" : "dark";
  style.colorScheme = wanted === system ? "" : wanted;
  try {
    localStorage.setItem(KEY, style.colorScheme);
  } catch {
    // The choice then lasts until the page is closed.
  }
}
