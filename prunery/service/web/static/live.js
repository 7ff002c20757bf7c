// Keeps a page current by fetching it again and swapping in its [data-live] regions.
// Polling, unlike an event stream, holds none of the six connections that a browser allows a host.

const FOCUSABLE = "a, button, input, [tabindex]";

const atEnd = (pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight < 4;

/** Replace a region's content, keeping the reader's focus, ticks and place. */
function swap(region, fresh) {
  if (region.innerHTML === fresh.innerHTML) return;
  const all = (selector) => [...region.querySelectorAll(selector)];
  const focused = all(FOCUSABLE).includes(document.activeElement) && document.activeElement.cloneNode();
  const ticked = all(":checked").map((box) => box.id);
  const places = all(".scroll, .log").map((pane) => [pane.scrollLeft, atEnd(pane) ? 1e9 : pane.scrollTop]);
  region.replaceChildren(...fresh.childNodes);
  for (const box of all("input")) box.checked = ticked.includes(box.id);
  all(".scroll, .log").forEach((pane, order) => pane.scrollTo(...(places[order] ?? [0, 0])));
  if (focused)
    all(FOCUSABLE)
      .find((node) => node.cloneNode().isEqualNode(focused))
      ?.focus({ preventScroll: true });
}

const isFollowing = (page) => page.querySelector("[data-following]") !== null;

/** While the page has a [data-following] mark, refresh it. When the mark goes, load it anew. */
export async function follow({ seconds = 1, url = () => location.href, onUpdate = () => {} } = {}) {
  while (isFollowing(document)) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (document.hidden) continue;
    const text = await fetch(url(), { headers: { Accept: "text/html" } })
      .then((response) => (response.status < 500 ? response.text() : null))
      .catch(() => null);
    document.getElementById("offline").hidden = text !== null;
    if (text === null) continue;
    const page = new DOMParser().parseFromString(text, "text/html");
    if (!isFollowing(page)) return location.reload();
    for (const region of document.querySelectorAll("[data-live]"))
      swap(region, page.getElementById(region.id));
    onUpdate(page);
  }
}
