// One Colyseus room that holds the whole world, with each client's StateView fed by a grid.

import { type Client, Room } from "@colyseus/core";
import { StateView } from "@colyseus/schema";
import { Control, half, Player, State } from "./state.js";
import { type Body, leaveDistance, type Point, tickMs, viewDistance, walk } from "./workload.js";

/** A player's server side. Positions are read here, where no schema accessor is in the way. */
interface Avatar extends Body {
  id: string;
  state: Player;
  view: StateView;
  sees: Avatar[];
  /** The viewer that last found this avatar in its own list. */
  markedBy: Avatar | undefined;
}

/** What every room of this process has done so far. */
export const totals = { ticks: 0 };

// The grid has a rim of empty cells, so that every player's cell has eight neighbours.
const columns = Math.floor((2 * half) / viewDistance) + 3;
const around = [-columns, 0, columns].flatMap((row) => [row - 1, row, row + 1]);

function cellOf(p: Point): number {
  return (Math.floor((p.y + half) / viewDistance) + 1) * columns + Math.floor((p.x + half) / viewDistance) + 1;
}

function within(a: Point, b: Point, distance: number): boolean {
  return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) <= distance * distance;
}

export class World extends Room<{ state: State; input: Control }> {
  override state = new State();
  override patchRate = tickMs;
  // A buffer would clone every input, which is among the room's largest costs. Without one, each
  // tick applies the latest.
  override inputs = this.defineInput(Control, { bufferMaxSize: 0 });

  private avatars: Avatar[] = [];
  private cells = Array.from({ length: columns * columns }, (): Avatar[] => []);

  override onCreate(): void {
    this.setFixedTimestep(() => {
      this.move();
    }, 1000 / tickMs);
  }

  override onJoin(client: Client, { x, y, name }: Point & { name: string }): void {
    const state = new Player({ x, y, yaw: 0, stance: 0, health: 100, name });
    this.state.players.set(client.sessionId, state);
    const view = (client.view = new StateView());
    view.add(state);
    this.avatars.push({ x, y, vx: 0, vy: 0, id: client.sessionId, state, view, sees: [], markedBy: undefined });
  }

  override onLeave(client: Client): void {
    const stays = (avatar: Avatar) => avatar.id !== client.sessionId;
    this.state.players.delete(client.sessionId);
    this.avatars = this.avatars.filter(stays);
    for (const avatar of this.avatars) avatar.sees = avatar.sees.filter(stays);
  }

  override onBeforePatch(): void {
    for (const cell of this.cells) cell.length = 0;
    for (const avatar of this.avatars) {
      avatar.markedBy = undefined;
      this.cells[cellOf(avatar)]?.push(avatar);
    }
    for (const avatar of this.avatars) this.refreshView(avatar);
  }

  private move(): void {
    totals.ticks++;
    for (const avatar of this.avatars) {
      const control = this.inputs.get(avatar.id).latest;
      if (control === undefined) continue;
      walk(avatar, control, half);
      avatar.state.yaw = control.yaw;
      avatar.state.x = avatar.x;
      avatar.state.y = avatar.y;
    }
  }

  private refreshView(viewer: Avatar): void {
    let kept = 0;
    for (const other of viewer.sees) {
      if (within(viewer, other, leaveDistance)) {
        other.markedBy = viewer;
        viewer.sees[kept++] = other;
      } else {
        viewer.view.remove(other.state);
      }
    }
    viewer.sees.length = kept;
    viewer.markedBy = viewer;

    const home = cellOf(viewer);
    for (const offset of around) {
      for (const other of this.cells[home + offset] ?? []) {
        if (other.markedBy !== viewer && within(viewer, other, viewDistance)) {
          viewer.sees.push(other);
          viewer.view.add(other.state);
        }
      }
    }
  }
}
