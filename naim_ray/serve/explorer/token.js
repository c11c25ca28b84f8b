// The token lives as long as the tab, and is sent only in a header.

export const token = () => sessionStorage.getItem("token");
export const keepToken = (text) => sessionStorage.setItem("token", text);
export const dropToken = () => sessionStorage.removeItem("token");

/** Returns the token's header, as UTF-8 bytes without control characters, since `fetch` refuses anything else. */
export function authorization() {
  if (!token()) return {};
  const bytes = new TextEncoder().encode(token().replace(/[\x00-\x1f\x7f]/g, "?"));
  return { Authorization: `Bearer ${Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")}` };
}
