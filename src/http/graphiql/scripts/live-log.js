// Runs one subscription over graphql-transport-ws, and shows its events as a log.
//
// GraphiQL's own client shows only the last event, and after a lost connection it subscribes afresh, which skips what
// happened meanwhile. This one connects again for as long as it takes, and goes on after the last `seq` that it saw.

import { SEQ } from "./resumable.js";
import { BASE, CONNECTION_LOST, finishSigningOut, isPassingFailure, post } from "./server.js";

/**
 * @typedef {import("./server.js").Answer} Answer
 * @typedef {{ next(shown: object): void, complete(): void }} Observer
 */

const MOST_EVENTS = 500;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;
/** A burst of events is drawn once. */
const DRAW_DELAY_MS = 50;

/** @type {Answer} */
const LOST = { errors: [{ message: CONNECTION_LOST }] };

export class LiveLog {
  #subscription;
  #headers;
  #stopped;
  #stopping = new AbortController();
  /** Newest first. @type {unknown[]} */
  #events = [];
  #status = "Connecting.";
  #pauseMs = FIRST_PAUSE_MS;
  /** @type {number | undefined} */
  #lastSeq;
  /** @type {number | undefined} */
  #drawing;
  /** @type {Observer | undefined} */
  #observer;

  /**
   * @param {import("./resumable.js").ResumableSubscription} subscription
   * @param {import("./server.js").HeaderValues} headers
   * @param {AbortSignal} callerChanged
   */
  constructor(subscription, headers, callerChanged) {
    this.#subscription = subscription;
    this.#headers = headers;
    this.#stopped = AbortSignal.any([callerChanged, this.#stopping.signal]);
  }

  /** Called when the server ends it. */
  onEnd = () => {};

  /**
   * What makes it an observable to GraphiQL.
   * @param {Observer} observer
   */
  subscribe(observer) {
    this.#observer = observer;
    void this.#run();
    return {
      unsubscribe: () => {
        this.#stopping.abort();
        this.#draw("Stopped.");
      },
    };
  }

  async #run() {
    for (;;) {
      const ending = await this.#attempt();
      if (this.#stopped.aborted) return;
      if (!isPassingFailure(ending)) {
        this.#draw("Ended.", ending.errors);
        this.#observer?.complete();
        this.onEnd();
        return;
      }
      this.#draw(ending.errors?.[0]?.message ?? CONNECTION_LOST);
      await new Promise((resolve) => setTimeout(resolve, this.#pauseMs));
      this.#pauseMs = Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS);
    }
  }

  /** @returns {Promise<Answer>} Why it ended. */
  async #attempt() {
    const { start } = this.#subscription;
    if (this.#stopped.aborted) return {};
    if (start && this.#lastSeq === undefined) {
      const answer = await post({ query: start.query }, this.#headers);
      if (answer.errors) return answer;
      this.#lastSeq = start.read(answer.data);
    }
    try {
      await finishSigningOut();
    } catch {
      return LOST;
    }
    if (this.#stopped.aborted) return {};

    const socket = new WebSocket(new URL("graphql", BASE).href.replace("http", "ws"), "graphql-transport-ws");
    const close = () => socket.close();
    this.#stopped.addEventListener("abort", close);
    const ending = await this.#listen(socket);
    this.#stopped.removeEventListener("abort", close);
    close();
    return ending;
  }

  /**
   * @param {WebSocket} socket
   * @returns {Promise<Answer>}
   */
  #listen(socket) {
    const send = (/** @type {object} */ message) => socket.send(JSON.stringify(message));
    return new Promise((end) => {
      socket.addEventListener("open", () => send({ type: "connection_init", payload: { headers: this.#headers } }));
      socket.addEventListener("close", ({ code, reason }) => {
        const isRefusal = code >= 4000 || code === 1009;
        end(isRefusal ? { errors: [{ message: reason }] } : LOST);
      });
      socket.addEventListener("message", ({ data }) => {
        const { type, payload } = JSON.parse(data);
        if (type === "connection_ack") {
          send({ type: "subscribe", id: "1", payload: this.#subscription.after(this.#lastSeq) });
          this.#draw("Listening. The newest event is first.");
        } else if (type === "next") {
          this.#add(payload);
        } else if (type === "error" || type === "complete") {
          end({ errors: payload });
        }
      });
    });
  }

  /** @param {Answer} answer */
  #add(answer) {
    for (const event of Object.values(answer.data ?? {})) {
      this.#lastSeq = event?.[SEQ] ?? this.#lastSeq;
      delete event?.[SEQ];
    }
    this.#pauseMs = FIRST_PAUSE_MS;
    this.#events.unshift(answer.errors ? answer : answer.data);
    this.#events.splice(MOST_EVENTS);
    this.#drawing ??= setTimeout(() => this.#draw(this.#status), DRAW_DELAY_MS);
  }

  /**
   * @param {string} status
   * @param {Answer["errors"]} [errors]
   */
  #draw(status, errors) {
    clearTimeout(this.#drawing);
    this.#drawing = undefined;
    this.#status = status;
    const note = this.#events.length === MOST_EVENTS ? `Only the newest ${MOST_EVENTS} are kept.` : undefined;
    this.#observer?.next({ status, note, errors, events: this.#events });
  }
}
