// The WebSocket to a book's live reader. It reconnects, and never lets pictures pile up.

import { LOST, banner, call, sentence } from "./api.js";
import { emit } from "./state.js";

const IN_FLIGHT = 12; // pictures sent that the server has not yet counted
const MOST_BUFFERED = 1e6; // bytes
const SILENCE = 8000; // ms without an answer after which the connection is taken to be dead

export class Link {
  ready = false;

  constructor(book) {
    this.url = new URL(`api/books/${book}/live`, location.href.replace(/^http/, "ws"));
    this.#open();
  }

  close() {
    clearTimeout(this.retry);
    this.#drop();
  }

  command(name, details = {}) {
    if (this.ready) this.socket.send(JSON.stringify({ do: name, ...details }));
  }

  wantsPicture() {
    return this.#alive() && this.sent - this.counted < IN_FLIGHT;
  }

  /** A picture has the rate 0. */
  send(time, rate, content) {
    if (!this.#alive() || this.socket.bufferedAmount > MOST_BUFFERED) return;
    const message = new Uint8Array(12 + content.byteLength);
    const header = new DataView(message.buffer);
    header.setFloat64(0, time, true);
    header.setUint32(8, rate, true);
    message.set(new Uint8Array(content.buffer), 12);
    this.socket.send(message);
    if (rate || ++this.sent - this.counted >= IN_FLIGHT) this.owed ||= performance.now();
  }

  /** A network that is gone closes nothing, and leaves requests hanging for minutes. */
  #alive() {
    if (this.ready && this.owed && performance.now() - this.owed > SILENCE) {
      banner(LOST);
      this.#lost();
    }
    return this.ready;
  }

  #open() {
    Object.assign(this, { socket: new WebSocket(this.url), sent: 0, counted: 0, owed: 0 });
    this.socket.onclose = () => this.#lost();
    this.socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.event === "view") Object.assign(this, { counted: message.pictures, owed: 0 });
      if (message.event === "ready") {
        this.ready = true;
        banner("");
      }
      if (message.event === "refused") this.close();
      if (message.error) message.error = sentence(message.error);
      emit(message.event, message);
    };
  }

  #drop() {
    this.ready = false;
    this.socket.onclose = this.socket.onmessage = null;
    this.socket.close();
  }

  #lost() {
    this.#drop();
    emit("lost");
    call("GET", "pairing").catch(() => {}); // finds out which banner to show
    this.retry = setTimeout(() => this.#open(), 1500);
  }
}
