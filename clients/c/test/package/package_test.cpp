// Uses the installed package from C++, with addresses and pins that fail before anything is sent.
#include <cstdio>
#include <cstring>

#include <worldmesh.h>

static bool is_refused(const char *address, const char *pin, const char *reason) {
    int closes = 0;
    wm_options options{};
    options.address = address;
    options.certificate_sha256 = pin;
    options.guest = "ada";
    options.transport = wm_quic_transport();
    options.user = &closes;
    options.handlers.state = [](wm_client *client, wm_state, const wm_error *) {
        ++*static_cast<int *>(wm_user(client));
    };
    wm_client *client = wm_client_new(&options);
    wm_poll(client, 0);
    bool refused =
        wm_poll(client, 1) == WM_CLOSED && closes == 1 && std::strstr(wm_client_error(client)->reason, reason);
    if (!refused) std::fprintf(stderr, "%s is not refused with \"%s\"\n", address, reason);
    wm_client_free(client);
    return refused;
}

int main() {
    const char *const addresses[] = {"127.0.0.1", "127.0.0.1:", ":7777", "127.0.0.1:65536", "::1:7777", "[]:7777"};
    bool passed = is_refused("127.0.0.1:0", "abc", "64 hexadecimal digits");
    for (const char *address : addresses) passed = is_refused(address, nullptr, "HOST:PORT") && passed;
    return passed ? 0 : 1;
}
