// The browser client as one module, for a game's page that has no bundler.
export * from "@worldmesh/client";
