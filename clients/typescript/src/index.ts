export { type Options, type Restart, Threadkeep } from "./client.js";
export {
  type ClientErrorKind,
  type ErrorDetails,
  type ErrorOfKind,
  isThreadkeepError,
  ThreadkeepError,
} from "./error.js";
export type { CallOptions, Item, ListMethod, Method, PagedMethod, Params, Progress, Result } from "./methods.js";
export type * from "./protocol.js";
