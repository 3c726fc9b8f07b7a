// The fleet's state, read in one place for the navigation and the views, with the recent past for the charts.

import { gateway, poll } from "./gateway.js";

export const WINDOW_MS = 120e3;
const [STATUS_MS, PAIRING_MS] = [2000, 20e3];

class Monitor extends EventTarget {
  status = null;
  pairing = null;
  /** Snapshots of the fleet, oldest first. */
  samples = [];
  problem = "";

  start(signal) {
    poll(() => this.readStatus(), STATUS_MS, signal);
    poll(() => this.readPairing(), PAIRING_MS, signal);
  }

  /** Calls `draw` as soon as the status is known, and whenever something has been read. */
  follow(draw, signal) {
    const drawKnown = () => this.status && draw(this.status);
    this.addEventListener("change", drawKnown, { signal });
    drawKnown();
  }

  readStatus() {
    return this.#read("status", (status) => {
      this.status = status;
      const { fleet } = status;
      this.samples = [...this.samples.filter(({ ts }) => ts < fleet.ts && ts >= fleet.ts - WINDOW_MS), fleet];
    });
  }

  readPairing() {
    return this.#read("pairing.list", (pairing) => (this.pairing = pairing));
  }

  async #read(method, keep) {
    try {
      keep(await gateway.call(method));
      this.problem = "";
    } catch (error) {
      this.problem = gateway.online ? error.message : "";
    }
    this.dispatchEvent(new Event("change"));
  }
}

export const monitor = new Monitor();
