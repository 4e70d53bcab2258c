/**
 * @typedef {"model" | "picture" | "label" | "example" | "full" | "fixed" | "storage"} ErrorCode
 */

/** A fault that the user can fix. The message names the cause, and is fit to show. */
export class BoundaryError extends Error {
  name = "BoundaryError";

  /**
   * @param {ErrorCode} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}
