/** The root of every error that memstream throws on purpose. */
export class MemstreamError extends Error {
  override name = "MemstreamError";
}

/** The request or event is wrong. Sending it again will not help. */
export class InvalidInput extends MemstreamError {
  override name = "InvalidInput";
}

/** The thing named does not exist. */
export class NotFound extends MemstreamError {
  override name = "NotFound";
}

/** Someone else changed it first. Read it again, then decide. */
export class Conflict extends MemstreamError {
  override name = "Conflict";
}

/** The change feed no longer holds all that came after this cursor. */
export class CursorExpired extends MemstreamError {
  override name = "CursorExpired";
}

/** The API key is missing, unknown or not allowed to do this. */
export class Denied extends MemstreamError {
  override name = "Denied";
}

/** A service is down, full or too slow. Trying again is safe. */
export class Unavailable extends MemstreamError {
  override name = "Unavailable";
  /** How long the server asked its callers to wait. */
  retryAfterMs = 0;
}
