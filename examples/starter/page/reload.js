// Under "dev", saving a file of this page restarts the server with it. This makes the open page follow.
let urls, firstText;

/** Reloads the page if its files differ from what they were at the first call. */
export async function reloadIfEdited() {
  const loaded = performance.getEntriesByType("resource").filter((entry) => entry.initiatorType !== "fetch");
  urls ??= [location.href, ...loaded.map((entry) => entry.name)];
  try {
    const text = (await Promise.all(urls.map(async (url) => (await fetch(url)).text()))).join();
    firstText ??= text;
    if (text !== firstText) location.reload();
  } catch {
    // The server is restarting again, so another welcome will come.
  }
}
