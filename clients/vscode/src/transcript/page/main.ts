// A transcript's page. It holds one part of the session, and swaps that for another as the reader nears its edge.

import type { RenderResult } from "threadkeep";
import type { Mark, Place, ToPage, ToTab } from "../messages.js";
import { FragmentList, type Position } from "./fragments.js";
import { Frame } from "./frame.js";
import { pointOut } from "./mark.js";

/** What VS Code keeps while the window is closed. */
interface Saved {
  sessionId: string;
  position: Position | undefined;
  openFolds: string[];
}

/** Where the reader is to be once the next part has come. */
type Goal =
  { kind: "start" | "end" | "stay" } | { kind: "mark"; mark: Mark } | { kind: "position"; position: Position };

declare function acquireVsCodeApi(): {
  postMessage(message: ToTab): void;
  getState(): Saved | undefined;
  setState(state: Saved): void;
};

const host = acquireVsCodeApi();
const saved = host.getState();
const list = new FragmentList(saved?.openFolds ?? [], (entryIds) => host.postMessage({ type: "openWhole", entryIds }));
const frame = new Frame(list.element, {
  send: (message) => host.postMessage(message),
  goToStart: () => go({ kind: "start" }),
  goToEnd: () => go({ kind: "end" }),
  showEarlier: () => goToPosition(list.first()),
  showLater: () => goToPosition(list.last()),
});

let part: RenderResult | undefined;
/** One part is asked for at a time, and the latest wish waits for it. */
let underWay: { goal: Goal; place: Place } | undefined;
let waiting: Goal | undefined;
let lastPlace: Place | undefined;

window.addEventListener("message", ({ data }: MessageEvent<ToPage>) => void receive(data));
window.addEventListener("scroll", onScroll, { passive: true });
list.element.addEventListener("toggle", save, { capture: true });
host.postMessage({ type: "ready" });

async function receive(message: ToPage): Promise<void> {
  switch (message.type) {
    case "open":
      if (message.mark) go({ kind: "mark", mark: message.mark });
      else go(saved?.position ? { kind: "position", position: saved.position } : { kind: "start" });
      break;
    case "changed":
      go({ kind: "stay" });
      break;
    case "part":
      if (underWay) await show(message.part, underWay).finally(askForNext);
      break;
    case "failed":
      frame.showError(message.message);
      askForNext();
  }
}

function go(goal: Goal): void {
  // Any part that comes is fresh, so a refresh need not take the place of a jump.
  if (goal.kind !== "stay" || !waiting) waiting = goal;
  if (!underWay) askForNext();
}

function goToPosition(position: Position | undefined): void {
  if (position) go({ kind: "position", position });
}

function askForNext(): void {
  underWay = waiting && { goal: waiting, place: placeFor(waiting) };
  waiting = undefined;
  if (underWay) host.postMessage({ type: "render", place: underWay.place });
  else loadMoreIfNearEdge();
}

function placeFor(goal: Goal): Place {
  switch (goal.kind) {
    case "start":
      return {};
    case "end":
      return { fromEnd: true };
    case "mark":
      return { around: goal.mark.entryId };
    case "position":
      return { around: goal.position.entryId };
    case "stay":
      return isAtEnd() ? { fromEnd: true } : { around: list.inMiddle()?.entryId ?? null };
  }
}

async function show(next: RenderResult, { goal, place }: { goal: Goal; place: Place }): Promise<void> {
  const putInPlace = await list.prepare(next.fragments);
  // The reader may have scrolled on while the part was on its way.
  const [position, isFollowing] = [list.inMiddle(), place.fromEnd && isAtEnd()];
  part = next;
  lastPlace = place;
  frame.show(next);
  putInPlace();

  if (goal.kind === "start") window.scrollTo(0, 0);
  else if (goal.kind === "end" || isFollowing) window.scrollTo(0, document.documentElement.scrollHeight);
  else if (goal.kind === "mark") pointOut(list.elementOf(goal.mark.entryId), goal.mark.words);
  else list.scrollTo(goal.kind === "position" ? goal.position : position);
  save();
}

function distanceToBottom(): number {
  return document.documentElement.scrollHeight - window.scrollY - window.innerHeight;
}

/** A reader who is at the end stays there as the session grows. */
function isAtEnd(): boolean {
  return part?.isActiveBranch === true && part.laterCount === 0 && distanceToBottom() < 2;
}

function onScroll(): void {
  save();
  if (!underWay) loadMoreIfNearEdge();
}

function loadMoreIfNearEdge(): void {
  if (!part) return;
  const isNearTop = part.earlierCount > 0 && window.scrollY < window.innerHeight;
  const isNearBottom = part.laterCount > 0 && distanceToBottom() < window.innerHeight;
  // A part of a few large entries is always near an edge, and asking for it again would bring nothing new.
  const place = placeFor({ kind: "stay" });
  const isNew = place.around !== lastPlace?.around;
  if (isNearTop !== isNearBottom && isNew) {
    lastPlace = place;
    go({ kind: "stay" });
  }
}

function save(): void {
  if (!part) return;
  const isAtStart = part.earlierCount === 0 && window.scrollY === 0;
  const position = isAtStart ? undefined : list.inMiddle();
  host.setState({ sessionId: part.session.sessionId, position, openFolds: list.openFolds });
}
