/* The worldmesh client for C99 and C++.
 *
 * A game makes a wm_client, and calls wm_poll once a frame. The client does no I/O and reads no clock: it is given the
 * time, an allocator and a transport, such as wm_quic_transport().
 *
 * One thread at a time may use a client and all that it hands out. There is no global state. Strings are UTF-8 and end
 * with a zero byte. What the client hands out is its own, and lasts until the next wm_poll unless a comment says more.
 */
#ifndef WORLDMESH_H
#define WORLDMESH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wm_client wm_client;

/* Names an entity. Zero names nothing. */
typedef uint64_t wm_id;

/* In world units. The ground is XY and Z is up. */
typedef struct wm_vec {
    double x, y, z;
} wm_vec;

/* vel is per second, and yaw in radians from +X towards +Y. */
typedef struct wm_body {
    wm_vec pos, vel;
    double yaw;
} wm_body;

/* ---- The game's description, which lasts until the next welcome ---- */

typedef struct wm_value wm_value;

typedef enum wm_tag {
    WM_UNKNOWN, /* A type of a later server. It has no value. */
    WM_BOOL,
    WM_INT,
    WM_UINT,
    WM_FLOAT,
    WM_ID,
    WM_DUE_TICK, /* A timer: the tick on which it is due, or 0 if it is stopped. windows.h has taken WM_TIMER. */
    WM_TEXT,
    WM_STRING,
    WM_BYTES,
    WM_STRUCT,
    WM_ARRAY,
    WM_LIST,
    WM_MAP,
    WM_OPTIONAL
} wm_tag;

/* A type, with the name of the field, component, input, notice or global that has it. All but a field are structs. */
typedef struct wm_type {
    const char *name; /* The items and keys of a collection have its name. */
    wm_tag tag;
    size_t size;                  /* The bytes of a number, and the most of a text. */
    size_t max;                   /* The length of an array, and the most items or bytes of any other collection. */
    double step;                  /* What a float is rounded to, or 0. */
    const struct wm_type *of;     /* The items of an array, a list, a map or an optional. */
    const struct wm_type *key;    /* The keys of a map. */
    const struct wm_type *fields; /* The fields of a struct. */
    size_t field_count;
    const char *audience; /* "all", "owner" or "team" for a field of a kind or a component, and otherwise "". */
    bool reliable;        /* Of an input or a notice. */
    bool bare;            /* An input or a notice that is a single value, in its only field, Value. */
    const wm_value *zero;
} wm_type;

/* The ground within radius of a rectangle around x, y, which is width along X and depth along Y. */
typedef struct wm_obstacle {
    double x, y, width, depth, radius;
} wm_obstacle;

typedef struct wm_kind {
    const char *name;
    wm_type fields;              /* A struct. */
    wm_type components;          /* A struct, whose fields are the components. */
    const wm_obstacle *obstacle; /* That of a building, relative to the entity, or NULL. */
    double view_distance;
    bool avatar;
} wm_kind;

typedef struct wm_world {
    const char *game;
    double tick_ms;
    wm_vec min, max;
    const wm_kind *kinds;
    size_t kind_count;
    wm_type inputs, notices, globals; /* Each is a struct, with a field for each that the game has. */
    const wm_obstacle *terrain;       /* The static obstacles. */
    size_t terrain_count;
} wm_world;

/* Returns the field of a struct type, or NULL. */
const wm_type *wm_type_field(const wm_type *type, const char *name);
/* Returns the protocol's word for a tag, such as "float". */
const char *wm_tag_name(wm_tag tag);

/* The game's static data is JSON. */
typedef enum wm_json_tag {
    WM_JSON_NULL,
    WM_JSON_BOOL,
    WM_JSON_NUMBER,
    WM_JSON_STRING,
    WM_JSON_ARRAY,
    WM_JSON_OBJECT
} wm_json_tag;

typedef struct wm_json {
    wm_json_tag tag;
    const char *key;             /* Its name in an object, or "". */
    const char *text;            /* A string, or "". */
    size_t count;                /* The bytes of a string, or the members of an array or an object. */
    double number;               /* A number, or 1 for true. */
    const struct wm_json *first; /* The first member of an array or an object. */
    const struct wm_json *next;  /* The member after this one. */
} wm_json;

/* These take NULL, and return NULL, 0 or "" for what is not there. */
const wm_json *wm_json_get(const wm_json *object, const char *key);
double wm_json_number(const wm_json *json);
const char *wm_json_text(const wm_json *json);

/* ---- Reading values ----
 *
 * Each of these takes NULL or a value of another type, and then returns NULL, 0 or "". So calls can be chained:
 * wm_int(wm_field(wm_item(items, 0), "Count")).
 */

const wm_type *wm_type_of(const wm_value *value);
bool wm_bool(const wm_value *value);
/* Each of these three reads an int, a uint, an id and a timer, and wm_float also a float. */
int64_t wm_int(const wm_value *value);
uint64_t wm_uint(const wm_value *value);
double wm_float(const wm_value *value);
/* A text, a string or bytes. The last two can hold zero bytes: wm_count has the length. */
const char *wm_text(const wm_value *value);
/* The bytes of those three, the fields of a struct, or the items of a collection. An optional has 0 or 1. */
size_t wm_count(const wm_value *value);
const wm_value *wm_field(const wm_value *value, const char *name);
/* A field of a struct, or an item of a collection. The items of a map are in the order of their keys. */
const wm_value *wm_item(const wm_value *value, size_t index);
const wm_value *wm_key(const wm_value *map, size_t index);
bool wm_equal(const wm_value *a, const wm_value *b);

/* ---- The view ---- */

/* An entity lasts from its enter handler to the end of its leave handler. */
typedef struct wm_entity {
    wm_id id;
    const wm_kind *kind;
    bool mine;
    const wm_value *fields;     /* Of the type kind->fields. */
    const wm_value *components; /* Of the type kind->components. */
    void *user;                 /* The game's own. It starts as NULL. */
} wm_entity;

/* Why an entity has left. A later server can give other numbers. */
typedef enum wm_reason {
    WM_LEFT_RESET = -1, /* A welcome has replaced the view, or the client is being freed. */
    WM_LEFT_RANGE = 1,
    WM_LEFT_CAP = 2,
    WM_LEFT_FILTER = 3,
    WM_LEFT_DESPAWN = 4,
    WM_LEFT_TELEPORT = 5,
    WM_LEFT_LOGOUT = 6,
    WM_LEFT_OWNER = 8,
    WM_LEFT_SIGHT = 9,
    WM_LEFT_TEAM = 10,
    WM_LEFT_MAX = 63
} wm_reason;

/* It lasts until the next welcome. */
typedef struct wm_welcome {
    const char *player;
    wm_id avatar;
    const char *space, *instance;
    const char *resume_token; /* A secret that gets this session back, once. */
    const wm_world *world;
    bool new_space; /* The first welcome, or one into another space or instance: load its scene. */
} wm_welcome;

/* Returns the last welcome, or NULL before the first. */
const wm_welcome *wm_last_welcome(const wm_client *client);

/* These return NULL for what is not there. */
wm_entity *wm_self(const wm_client *client);
wm_entity *wm_find(const wm_client *client, wm_id id);
/* Goes through all entities in view, the avatar first. Start with NULL. */
wm_entity *wm_next(const wm_client *client, const wm_entity *previous);
const wm_value *wm_global(const wm_client *client, const char *name);
const wm_json *wm_shared(const wm_client *client, const char *name);
/* Whether the game has a field or a component of this name that it sends to no client. */
bool wm_is_unsent(const wm_client *client, const char *name);

/* The tick of the newest snapshot. */
int64_t wm_tick(const wm_client *client);
/* Whether nothing in view has changed for a while. The server then sends only two or three snapshots a second, so
 * wm_tick moves in steps. The other ticks and the tick handler go on as ever. */
bool wm_at_rest(const wm_client *client);
/* The tick to draw in this frame. It is a little behind the newest, and moves evenly. */
double wm_screen_tick(const wm_client *client);
/* About where the server is now, to hold timers against. */
double wm_server_tick(const wm_client *client);
/* Interpolates an entity to a tick, usually wm_screen_tick. */
wm_body wm_entity_at(const wm_client *client, const wm_entity *entity, double tick);

/* The avatar in the newest snapshot. */
wm_body wm_confirmed(const wm_client *client);
/* The avatar after all inputs sent, by the predict handler. Without one it is wm_confirmed. */
wm_body wm_predicted(const wm_client *client);
/* Where to draw the avatar: wm_predicted, with steps and corrections spread over frames. */
wm_body wm_smoothed(const wm_client *client);

/* ---- Obstacles ----
 *
 * These answer as the server's package terrain does, for the static obstacles and the buildings in view. They ignore
 * height.
 */

typedef struct wm_hit {
    wm_vec pos;    /* The circle's centre, just short of touching. */
    wm_vec normal; /* The unit vector that points away from the obstacle there. */
    wm_obstacle obstacle;
    wm_id entity; /* The building, or 0 for a static obstacle. */
} wm_hit;

/* Whether a circle overlaps no obstacle. */
bool wm_terrain_free(const wm_client *client, wm_vec centre, double radius);
/* Whether the line between two points is clear. */
bool wm_terrain_sees(const wm_client *client, wm_vec from, wm_vec to);
/* Moves a circle in a straight line. If an obstacle stops it, fills in hit and returns true. */
bool wm_terrain_cast(const wm_client *client, wm_vec from, wm_vec to, double radius, wm_hit *hit);
/* Moves a circle towards a point, along whatever it meets, and returns where it ends. */
wm_vec wm_terrain_slide(const wm_client *client, wm_vec from, wm_vec to, double radius);

/* ---- Sending inputs ----
 *
 *     wm_draft walk = wm_input(client, "walk");
 *     wm_set_float(wm_at(walk, "X"), 1);
 *     wm_send(walk);
 *
 * What is not set is zero. The first mistake, such as a misspelt name or a number that does not fit, goes to the
 * mistake handler, and then wm_send sends nothing and returns false. So the calls before it need no checks.
 */

/* A place in the input that is being written. It is good until wm_send, the next wm_input or the next welcome, and one
 * inside a collection until the next wm_add to that collection. Its members are private. */
typedef struct wm_draft {
    wm_client *client;
    wm_value *value;
    uint64_t serial;
} wm_draft;

wm_draft wm_input(wm_client *client, const char *name);
/* A field of a struct. */
wm_draft wm_at(wm_draft draft, const char *field);
/* Adds an item to an array, a list, a map or an optional, and returns it. */
wm_draft wm_add(wm_draft collection);
/* The key of the item that was last added to a map. Keys may come in any order. */
wm_draft wm_added_key(wm_draft map);
void wm_set_bool(wm_draft draft, bool value);
/* Each of these two sets an int, a uint, an id or a timer. */
void wm_set_int(wm_draft draft, int64_t value);
void wm_set_uint(wm_draft draft, uint64_t value);
void wm_set_float(wm_draft draft, double value);
/* Each of these two sets a text, a string or bytes, and copies them. */
void wm_set_text(wm_draft draft, const char *text);
void wm_set_bytes(wm_draft draft, const void *data, size_t size);
/* Sends the input: at the end of wm_poll if a handler calls it, and otherwise at once. Send one per-tick input from
 * each call of the tick handler. A reliable input is kept over reconnections until the server has taken it. */
bool wm_send(wm_draft input);

/* Sends 1 to 400 bytes of anything to the players who see the avatar. They can be lost. */
bool wm_relay(wm_client *client, const void *data, size_t size);

/* ---- The session ---- */

typedef enum wm_state {
    WM_CONNECTING,
    WM_CONNECTED,
    WM_RECONNECTING, /* The last view stays, and per-tick inputs are lost. */
    WM_CLOSED        /* For good. */
} wm_state;

/* Why a connection has ended. Those from 0 up are the server's close codes, of which a later server can have more. */
typedef enum wm_code {
    WM_CODE_MISMATCH = -6, /* Generated bindings do not fit the server. */
    WM_CODE_NO_MEMORY = -5,
    WM_CODE_OPTIONS = -4, /* The options cannot work. */
    WM_CODE_UNREACHABLE = -3,
    WM_CODE_LOST = -2,
    WM_CODE_CLOSED = -1, /* By wm_close. */
    WM_CODE_LOGGED_OUT = 0,
    WM_CODE_PROTOCOL = 1,
    WM_CODE_VERSION = 2,
    WM_CODE_DENIED = 3,
    WM_CODE_SESSION_ENDED = 4,
    WM_CODE_REPLACED = 5,
    WM_CODE_FULL = 6,
    WM_CODE_UNAVAILABLE = 7,
    WM_CODE_SHUTDOWN = 8,
    WM_CODE_TOO_SLOW = 9,
    WM_CODE_UNREADABLE = 10,
    WM_CODE_MOVED = 11,
    WM_CODE_LIMIT = 12,
    WM_CODE_KICKED = 13,
    WM_CODE_BANNED = 14,
    WM_CODE_MAX = 255
} wm_code;

/* Returns a code's name, such as "logged_out". */
const char *wm_code_name(wm_code code);

typedef struct wm_error {
    wm_code code;
    char reason[512]; /* For people. */
} wm_error;

/* Why the client has given up on a reliable input. */
typedef enum wm_undelivered {
    WM_IN_DOUBT,     /* Its connection ended before the server had confirmed it, so it may have run. */
    WM_GAME_CHANGED, /* It would mean something else to the build of the game that the client has reconnected to. */
    WM_NEVER_SENT    /* It was waiting when the client ended. */
} wm_undelivered;

/* It lasts for the call of its handler, as do the values in it. */
typedef struct wm_change {
    const wm_type *component; /* NULL for a field of the kind itself. */
    const wm_type *field;
    const wm_value *before, *value;
} wm_change;

/* It lasts for the call of its handler, as do the values in it. */
typedef struct wm_notice {
    const char *name;
    const wm_value *fields;
    wm_id source;      /* 0 for the world. */
    wm_entity *entity; /* The source, or NULL if it is not in view. */
    int64_t tick;
} wm_notice;

/* Any may be NULL. Those of the view run once a snapshot has been applied whole. A handler may call any function but
 * wm_poll and wm_client_free, and must return: no longjmp, and no C++ exception. */
typedef struct wm_handlers {
    /* The view is new and empty: after the login, a reconnection, a change of space or a recovery of the world. */
    void (*welcome)(wm_client *client, const wm_welcome *welcome);
    /* error is NULL for WM_CONNECTED. */
    void (*state)(wm_client *client, wm_state state, const wm_error *error);
    /* With this handler the client waits when the server is full, and is told its place: 1 is next. */
    void (*queued)(wm_client *client, int place, int length);

    void (*enter)(wm_client *client, wm_entity *entity);
    void (*leave)(wm_client *client, wm_entity *entity, wm_reason reason);
    /* A field of an entity or of a component has a new value. Those that an entity enters with are no changes. */
    void (*change)(wm_client *client, wm_entity *entity, const wm_change *change);
    void (*global)(wm_client *client, const char *name, const wm_value *before, const wm_value *value);
    void (*notice)(wm_client *client, const wm_notice *notice);
    void (*relay)(wm_client *client, wm_entity *from, const uint8_t *data, size_t size);
    /* Follows the other handlers of each snapshot. */
    void (*snapshot)(wm_client *client);

    /* The moment to send a per-tick input. It comes once for each of the server's ticks, also if a snapshot is lost,
     * in the last poll that gets the input there in time. So read the controls before wm_poll, or here. */
    void (*tick)(wm_client *client);
    /* The game's rule of movement: it applies one per-tick input, named wm_type_of(input)->name, to the body. It runs
     * again for the same input after a correction, so it must change nothing else. */
    void (*predict)(const wm_client *client, wm_body *body, const wm_value *input);

    void (*undelivered)(wm_client *client, const wm_value *input, wm_undelivered why);
    /* A mistake of the program's own: an input that is not valid, or that the server has dropped. */
    void (*mistake)(wm_client *client, const char *message);
    /* The server has sent a view that cannot be right. */
    void (*view_error)(wm_client *client, const char *message);
} wm_handlers;

/* resize works as realloc does, and frees the block if new_size is 0. If it fails, the client closes with
 * WM_CODE_NO_MEMORY. */
typedef struct wm_allocator {
    void *(*resize)(void *user, void *block, size_t old_size, size_t new_size);
    void *user;
} wm_allocator;

/* A node to connect to. Its strings last for the call of dial. */
typedef struct wm_server {
    const char *address;            /* HOST:PORT */
    const char *certificate_sha256; /* The pin in hexadecimal, or "" to verify by authority. */
    const char *websocket_url;      /* That of a TLS proxy in front of the node, or "". */
} wm_server;

/* What a connection has for the client. The last two end it. */
typedef enum wm_io {
    WM_IO_NONE = 0,     /* Nothing more for now. */
    WM_IO_OPEN = 1,     /* The server has answered and is verified. It comes once, and first. */
    WM_IO_STREAM = 2,   /* The next bytes of the stream, cut anywhere. */
    WM_IO_DATAGRAM = 3, /* One datagram. */
    WM_IO_CLOSED = 4,   /* The server has closed: a byte with the code, and then the reason. */
    WM_IO_FAILED = 5    /* It could not be made, or is lost: the reason. */
} wm_io;

/* Connections that each have one stream, and datagrams. No function may block. A client has at most two at a time. */
typedef struct wm_transport {
    /* Begins a connection. It returns NULL only for lack of memory: other failures come from receive. */
    void *(*dial)(void *user, const wm_server *server);
    /* Is called until it returns WM_IO_NONE. The bytes must last until the next receive or close. */
    wm_io (*receive)(void *connection, const uint8_t **data, size_t *size);
    /* Copies the bytes. channel is WM_IO_STREAM, or WM_IO_DATAGRAM for one that may be dropped. */
    void (*send)(void *connection, wm_io channel, const uint8_t *data, size_t size);
    /* Hangs up, and frees the connection. */
    void (*close)(void *connection);
    void *user;
} wm_transport;

/* Start from all zeros. wm_client_new copies it, and its strings. */
typedef struct wm_options {
    const char *address; /* HOST:PORT of the server, or of any node of a cluster. */
    /* Pins the server's certificate, and then the hashes that it names for other nodes are trusted too. Without it
     * certificates are verified by authority. */
    const char *certificate_sha256;
    /* Give at least one. resume is tried first, and token or guest whenever the session has ended. */
    const char *token, *guest, *resume;
    /* How long to try to get a lost connection back. 0 means two minutes, and less than 0 never tries. */
    double reconnect_ms;
    wm_transport transport;
    wm_allocator allocator; /* Without resize, realloc and free are used. */
    wm_handlers handlers;
    void *user;
} wm_options;

/* The counts of the client's whole life. */
typedef struct wm_stats {
    uint64_t snapshots, stale_snapshots, view_errors, corrections, reconnects;
    uint64_t bytes_received, bytes_sent; /* Without the transport's share. */
    double input_latency_ms;             /* From sending a per-tick input to the snapshot that has it, smoothed. */
    uint64_t transfers;                  /* Changes to the avatar's node, which no handler hears of. */
} wm_stats;

/* Returns NULL only for lack of memory. The first wm_poll begins the login, and any failure of it ends in WM_CLOSED. */
wm_client *wm_client_new(const wm_options *options);
/* Closes the client, lets every entity leave, and frees it. It takes NULL. */
void wm_client_free(wm_client *client);

/* Receives, calls the handlers, sends, and mends the connection. Call it once a frame, also while a scene loads: the
 * server hangs up on a client that is silent for long. now_ms is from any clock that never goes back. */
wm_state wm_poll(wm_client *client, double now_ms);

/* Takes the avatar out of the world. Poll on until WM_CLOSED, which has WM_CODE_LOGGED_OUT once the server has saved
 * it. */
void wm_logout(wm_client *client);
/* Drops the connection. The avatar stays for the server's grace period. reason, if not NULL, becomes the error's. */
void wm_close(wm_client *client, const char *reason);
/* Replaces the token for later logins, which the first one may not outlive. Returns false for lack of memory. */
bool wm_set_token(wm_client *client, const char *token);

wm_state wm_client_state(const wm_client *client);
/* Why the client is reconnecting or closed. Otherwise it is NULL. */
const wm_error *wm_client_error(const wm_client *client);
wm_stats wm_client_stats(const wm_client *client);
/* Returns the options' user. */
void *wm_user(const wm_client *client);

/* ---- For the header that the game's "bindings" command writes ---- */

typedef struct wm_bytes {
    const uint8_t *data;
    size_t size;
} wm_bytes;

/* Something that the bindings need of a server. A component belongs to the kind before it, and a field, whose name is a
 * path through structs and collections, to whatever came last that is no field. */
typedef struct wm_binding {
    const char *sort, *name, *type;
} wm_binding;

typedef struct wm_bindings {
    const wm_binding *parts; /* They must outlast the client. */
    size_t part_count;
    const void *typed; /* The game's typed handlers, which the client copies, or NULL. */
    size_t typed_size;
    wm_handlers untyped; /* The game's other handlers, before the header has put its own in their place. */
} wm_bindings;

/* As wm_client_new, for a client that ends with WM_CODE_MISMATCH at a server which lacks one of the parts. */
wm_client *wm_client_new_bound(const wm_options *options, const wm_bindings *bindings);
const wm_bindings *wm_client_bindings(const wm_client *client);
/* As wm_field, but without a search if the field is at index. */
const wm_value *wm_field_at(const wm_value *value, size_t index, const char *name);
wm_bytes wm_bytes_of(const wm_value *value);

/* ---- QUIC, in the library worldmesh_quic ----
 *
 * It starts no thread and calls nothing back, so any language can poll it. It allocates with malloc. The four functions
 * are those of wm_transport, and one thread at a time may use a connection.
 */

typedef struct wm_quic wm_quic;

wm_transport wm_quic_transport(void);

/* certificate_sha256 may be NULL or "". A host name, unlike an IP address, blocks while it is looked up. */
wm_quic *wm_quic_dial(const char *address, const char *certificate_sha256);
/* It also runs the connection's timers, so call it once a frame. Once it has ended, it returns the same end again. */
wm_io wm_quic_receive(wm_quic *connection, const uint8_t **data, size_t *size);
void wm_quic_send(wm_quic *connection, wm_io channel, const uint8_t *data, size_t size);
void wm_quic_close(wm_quic *connection);

#ifdef __cplusplus
}
#endif

#endif
