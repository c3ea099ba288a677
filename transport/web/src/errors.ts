/** The server's reasons for a close, by their number. docs/protocol.md says when each is given. */
const SERVER_CODES = [
  "logged_out",
  "protocol",
  "version",
  "denied",
  "session_ended",
  "replaced",
  "full",
  "unavailable",
  "shutdown",
  "too_slow",
  "unreadable",
  "moved",
  "limit",
  "kicked",
  "banned",
] as const;

/**
 * Why a connection ended. Besides the server's codes: "unsupported" for a page without a transport, "unreachable" if
 * no connection came about, "lost" if one broke, "closed" if the game closed it, "mismatch" if generated bindings do
 * not fit the server, and "unknown" for a newer code.
 */
export type Code =
  (typeof SERVER_CODES)[number] | "unsupported" | "unreachable" | "lost" | "closed" | "mismatch" | "unknown";

const WORTH_RETRYING: readonly Code[] = [
  "full",
  "unavailable",
  "shutdown",
  "too_slow",
  "moved",
  "limit",
  "unreachable",
  "lost",
];

/** A connection that was refused or has ended. Its message is for people. */
export class ConnectionError extends Error {
  override name = "ConnectionError";

  constructor(
    readonly code: Code,
    message: string,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }

  /** Whether connecting again may succeed and is welcome. */
  get retry(): boolean {
    return WORTH_RETRYING.includes(this.code);
  }
}

export function closedByServer(number: number, reason: string): ConnectionError {
  const code = SERVER_CODES[number] ?? "unknown";
  return new ConnectionError(code, reason || `the server has closed the connection (${code})`);
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
