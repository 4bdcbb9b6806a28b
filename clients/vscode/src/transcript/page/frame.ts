// All of the page but its entries: the toolbar, the session's header, and the buttons at a part's edges.

import type { RenderResult } from "threadkeep";
import type { ToTab } from "../messages.js";
import { button, element } from "./elements.js";

interface Actions {
  send(message: ToTab): void;
  goToStart(): void;
  goToEnd(): void;
  showEarlier(): void;
  showLater(): void;
}

export class Frame {
  readonly #style = new CSSStyleSheet();
  readonly #status = element("span", "status");
  readonly #header = element("div", "");
  readonly #earlier: HTMLElement;
  readonly #later: HTMLElement;
  readonly #resume: HTMLElement;
  #part: RenderResult | undefined;

  constructor(
    entries: HTMLElement,
    private readonly actions: Actions,
  ) {
    this.#earlier = element("p", "edge", button("Show Earlier Entries", actions.showEarlier));
    this.#later = element("p", "edge", button("Show Later Entries", actions.showLater));
    this.#resume = button("Resume…", () => actions.send({ type: "command", name: "resume" }));
    this.#earlier.hidden = this.#later.hidden = true;
    const search = button("Search", () => actions.send({ type: "command", name: "searchSession" }));
    const jumps = [button("Start", actions.goToStart), button("End", actions.goToEnd)];
    const main = element("main", "", this.#header, this.#earlier, entries, this.#later);
    main.addEventListener("click", (event) => this.#followLinkToSession(event));
    document.adoptedStyleSheets = [this.#style];
    document.body.append(element("nav", "", this.#status, ...jumps, search, this.#resume), main);
  }

  show(part: RenderResult): void {
    // In a layer, the export's styles give way to those that fit them to the editor.
    if (part.style !== this.#part?.style) this.#style.replaceSync(`@layer export { ${part.style} }`);
    if (part.header !== this.#part?.header) this.#header.innerHTML = part.header;
    this.#part = part;
    this.#header.hidden = part.earlierCount > 0;
    this.#earlier.hidden = part.earlierCount === 0;
    this.#later.hidden = part.laterCount === 0;
    this.#resume.hidden = Boolean(part.session.trashedAt);
    this.#status.replaceChildren(...this.#statusOf(part));
  }

  showError(message: string): void {
    this.#status.replaceChildren(element("strong", "", message));
  }

  #statusOf({ session, earlierCount, laterCount, isActiveBranch }: RenderResult): (Node | string)[] {
    const { send, goToEnd } = this.actions;
    const { entryCount, parentSessionId: parent, trashedAt } = session;
    if (trashedAt) {
      const restore = button("Restore", () => send({ type: "command", name: "restore" }));
      return [element("strong", "", "This session is in the trash."), restore];
    }
    if (!isActiveBranch) {
      return [
        element("strong", "", "A rewind has left these entries behind."),
        button("Show the Current Ones", goToEnd),
      ];
    }
    const [first, last, all] = [earlierCount + 1, entryCount - laterCount, entryCount].map((it) => it.toLocaleString());
    const whole = `${all} ${entryCount === 1 ? "entry" : "entries"}`;
    const range = earlierCount + laterCount === 0 ? whole : `${first}–${last} of ${whole}`;
    if (!parent) return [range];
    return [range, button("Show the Parent Session", () => send({ type: "openSession", sessionId: parent }))];
  }

  #followLinkToSession(event: MouseEvent): void {
    const link = (event.target as Element).closest("a.session");
    if (!link) return;
    event.preventDefault();
    event.stopPropagation();
    const sessionId = this.#part?.linkedSessionIds[Number(link.getAttribute("href")?.replace("#session-", ""))];
    if (sessionId) this.actions.send({ type: "openSession", sessionId });
  }
}
