// The entries on the page. One that has not changed keeps its element, and so its selection and its inner scrolling.

import type { Fragment } from "threadkeep";
import { button, element } from "./elements.js";

/** An entry, and how far its top is below the top of the view. */
export interface Position {
  entryId: string;
  offset: number;
}

interface Shown {
  entryId: string;
  fragment: Fragment;
  element: HTMLElement;
}

export class FragmentList {
  readonly element = element("div", "fragments");
  /** It outlives the elements, so a fold is still open when the reader comes back to it. */
  readonly #openFolds: Set<string>;
  #shown: Shown[] = [];

  constructor(
    openFolds: string[],
    private readonly openWhole: (entryIds: string[]) => void,
  ) {
    this.#openFolds = new Set(openFolds);
    this.element.addEventListener("toggle", ({ target }) => this.#noteFold(target as HTMLDetailsElement), {
      capture: true,
    });
  }

  get openFolds(): string[] {
    return [...this.#openFolds];
  }

  /** Gets the elements ready, with images whose sizes are known, and gives a function that shows them. */
  async prepare(fragments: Fragment[]): Promise<() => void> {
    const known = new Map(this.#shown.map((shown) => [shown.entryId, shown]));
    const next = fragments.map((fragment): Shown => {
      const [entryId = ""] = fragment.entryIds;
      const old = known.get(entryId);
      return old?.fragment.html === fragment.html
        ? old
        : { entryId, fragment, element: this.#build(entryId, fragment) };
    });
    const images = next.flatMap(({ element }) => [...element.querySelectorAll("img")]);
    await Promise.allSettled(images.filter((image) => !image.complete).map((image) => image.decode()));
    return () => this.#replace(next);
  }

  elementOf(entryId: string): HTMLElement | undefined {
    return this.#shown.find(({ fragment }) => fragment.entryIds.includes(entryId))?.element;
  }

  first(): Position | undefined {
    return positionOf(this.#shown[0]);
  }

  last(): Position | undefined {
    return positionOf(this.#shown.at(-1));
  }

  inMiddle(): Position | undefined {
    const reachesMiddle = ({ element }: Shown) => element.getBoundingClientRect().bottom > window.innerHeight / 2;
    return positionOf(this.#shown.find(reachesMiddle)) ?? this.last();
  }

  scrollTo(position: Position | undefined): void {
    const target = position && this.elementOf(position.entryId);
    if (target) window.scrollBy(0, target.getBoundingClientRect().top - position.offset);
  }

  #build(entryId: string, { entryIds, html, isShortened }: Fragment): HTMLElement {
    const built = element("section", "fragment");
    built.innerHTML = html;
    for (const [index, fold] of built.querySelectorAll("details").entries()) {
      fold.dataset.key = `${index} ${entryId}`;
      fold.open = this.#openFolds.has(fold.dataset.key);
    }
    if (isShortened) {
      const open = button("Open All of It", () => this.openWhole(entryIds));
      const parent = built.querySelector("details.tool > div") ?? built.querySelector("article") ?? built;
      parent.append(element("p", "note", "This entry is too large to show whole. ", open));
    }
    return built;
  }

  #replace(next: Shown[]): void {
    const kept = new Set(next);
    const marked = this.#shown.find(({ element }) => element.classList.contains("marked"));
    for (const old of this.#shown) if (!kept.has(old)) old.element.remove();
    for (const [index, { element }] of next.entries()) {
      const occupant = this.element.children[index] ?? null;
      if (occupant !== element) this.element.insertBefore(element, occupant);
    }
    this.#shown = next;
    if (marked) this.elementOf(marked.entryId)?.classList.add("marked");
  }

  #noteFold({ open, dataset: { key = "" } }: HTMLDetailsElement): void {
    if (open) this.#openFolds.add(key);
    else this.#openFolds.delete(key);
  }
}

function positionOf(shown: Shown | undefined): Position | undefined {
  return shown && { entryId: shown.entryId, offset: shown.element.getBoundingClientRect().top };
}
