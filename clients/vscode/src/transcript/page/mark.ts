// Points out the entry that a search has found.

const MAX_MATCHES = 200;
/** It leaves room for the toolbar. */
const TOP_MARGIN_PX = 56;

/** Unfolds and marks a fragment, and brings it into view, at the first of `words` if that is far down. */
export function pointOut(fragment: HTMLElement | undefined, words: string[]): void {
  document.querySelector(".marked")?.classList.remove("marked");
  if (!fragment) return;
  fragment.classList.add("marked");
  for (const fold of fragment.querySelectorAll("details")) fold.open = true;
  // `scrollIntoView` would also scroll the editor around the page.
  const { top, height } = fragment.getBoundingClientRect();
  window.scrollBy(0, top - Math.max(TOP_MARGIN_PX, (window.innerHeight - height) / 2));

  const matches = matchesIn(fragment, words);
  CSS.highlights.set("found", new Highlight(...matches));
  // A fold's summary only repeats the start of what is in it.
  const first = matches.find((match) => !match.startContainer.parentElement?.closest("summary"));
  if (first) bringIntoView(first);
}

function matchesIn(fragment: HTMLElement, words: string[]): Range[] {
  if (words.length === 0) return [];
  const pattern = new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "giu");
  const texts = document.createTreeWalker(fragment, NodeFilter.SHOW_TEXT);
  const matches: Range[] = [];
  for (let text = texts.nextNode(); text; text = texts.nextNode()) {
    for (const { 0: found, index } of text.textContent?.matchAll(pattern) ?? []) {
      const match = new Range();
      match.setStart(text, index);
      match.setEnd(text, index + found.length);
      if (matches.push(match) === MAX_MATCHES) return matches;
    }
  }
  return matches;
}

function bringIntoView(match: Range): void {
  // Long output scrolls within its own box.
  const box = match.startContainer.parentElement?.closest("pre");
  box?.scrollBy(0, match.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2);
  const { top, bottom } = match.getBoundingClientRect();
  if (bottom > window.innerHeight * 0.9) window.scrollBy(0, top - window.innerHeight / 2);
}
