export { Client, type Event, type SendOptions, type SendResult } from "./client.js";
export {
  Conflict,
  CursorExpired,
  Denied,
  InvalidInput,
  MemstreamError,
  NotFound,
  Unavailable,
} from "./errors.js";
export type { Schemas } from "./generated/routes.js";
export { type MiddlewareOptions, memoryMiddleware } from "./middleware.js";
export { type ToolOptions, type ToolResult, Tools } from "./tools.js";
export type { CallOptions, ClientOptions } from "./transport.js";
