// What the map reads of the admin API. internal/ops/adminapi says what the fields mean.

export interface Space {
  space: string;
  instance: string;
  players: number;
}

export interface Overview {
  space: string;
  /** Only if the game has several. */
  spaces?: Space[];
  game: string;
  world: string;
  node: string;
  tick: number;
  period_ms: number;
  halo: number;
  kinds: string[];
  avatar: string;
  nodes: WorldNode[];
  regions: Region[];
  layout: { automatic: boolean; changes: Change[] };
}

export interface WorldNode {
  name: string;
  leader: boolean;
  answering: boolean;
  address: string;
  connections: number;
  cores: number;
  regions: number;
  entities: number;
  players: number;
  load: number;
}

export interface Region {
  id: number;
  node: string;
  cells: number;
  rect: { min_x: number; min_y: number; max_x: number; max_y: number };
  cell_size: number;
  pinned: boolean;
  silent?: boolean;
  entities: number;
  players: number;
  ghosts: number;
  tick_ms_mean: number;
  tick_ms_p99: number;
  load: number;
  phases: { name: string; ms: number }[];
}

export interface Change {
  time: string;
  version: number;
  steps: { action: string; regions: number[] | null; what: string; why: string }[];
}

export interface Scene {
  count: number;
  dots?: Dots;
  density?: Density;
}

export interface Dots {
  ids: string[];
  x: number[];
  y: number[];
  kinds: number[];
  owners: number[];
  names: Record<number, string>;
  ghosts: Record<number, number[]>;
}

export interface Density {
  x: number;
  y: number;
  size: number;
  columns: number;
  rows: number;
  counts: number[];
}

export interface Handoff {
  tick: number;
  time: string;
  entity: string;
  kind: string;
  player?: string;
  from: number;
  to: number;
  from_node: string;
  to_node: string;
  epoch: number;
  reason: string;
  latency_us: number;
  x: number;
  y: number;
}

export interface Player {
  id: string;
  name?: string;
}

export interface FieldType {
  type: string;
  len?: number;
  key?: FieldType;
  of?: FieldType;
  fields?: Field[];
}

export interface Field extends FieldType {
  name: string;
  audience?: string;
  saved?: boolean;
}

export interface Entity {
  space: string;
  id: string;
  kind: string;
  player?: string;
  owner: number | null;
  in_transit: { from: number; to: number; arrives: number } | null;
  node: string;
  epoch: number;
  belongs_to?: Player;
  body: { pos: [number, number, number]; vel: [number, number, number] };
  state: Record<string, unknown>;
  fields: Field[];
  components: { name: string; fields: Field[] }[];
  due_timers: string[];
  ghosts: number[];
  viewers: Player[];
  handoffs: Handoff[];
}
