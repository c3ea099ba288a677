/* Runs the avatar ahead of the server. */
#include "client.h"
#include "geometry.h"

/* How far off, in units, a prediction may be without being corrected. */
#define SLACK 1
/* The time constant with which a correction is blended in. */
#define SMOOTHING_MS 100
/* How many ticks a step is spread over on screen. More than one hides an input that comes a little late. */
#define STRIDE_TICKS 1.25

static wm_vec unshown(const wmi_prediction *prediction, double now) {
    if (prediction->stride_ms == 0) return prediction->stride;
    return wmi_scale(prediction->stride, wmi_clamp(1 - (now - prediction->stride_at) / prediction->stride_ms, 0, 1));
}

static wm_vec hidden(const wmi_prediction *prediction, double now) {
    return wmi_scale(prediction->offset, exp(fmin(prediction->offset_at - now, 0) / SMOOTHING_MS));
}

wm_body wmi_predict(wm_client *client, const wm_value *input) {
    wmi_prediction *prediction = &client->prediction;
    if (!client->handlers.predict) return prediction->body;
    wm_vec before = prediction->body.pos;
    client->handlers.predict(client, &prediction->body, input);
    prediction->stride = wmi_add(unshown(prediction, client->now), wmi_sub(prediction->body.pos, before));
    prediction->stride_at = client->now;
    prediction->stride_ms = STRIDE_TICKS * wmi_tick_ms(client);
    return prediction->body;
}

static void replay(wm_client *client) {
    wmi_prediction *prediction = &client->prediction;
    prediction->body = prediction->settled = wm_confirmed(client);
    for (size_t i = 0; i < client->outbox.count; i++) {
        wmi_sent *input = wmi_unconfirmed(&client->outbox, i);
        client->handlers.predict(client, &prediction->body, &input->value);
        input->predicted = prediction->body;
    }
}

void wmi_reconcile(wm_client *client, bool placed, bool rebuilt) {
    wmi_prediction *prediction = &client->prediction;
    if (!client->handlers.predict) return;
    wm_body actual = wm_confirmed(client), before = prediction->body;
    double drift = wmi_distance(prediction->settled.vel, actual.vel) * client->world->described.tick_ms / 1000;
    bool right = wmi_distance(prediction->settled.pos, actual.pos) <= SLACK && drift <= SLACK;
    /* The inputs under way will meet new buildings, which their confirmation would show only a round trip later. */
    if (right && !placed && !rebuilt) return;
    replay(client);
    if (placed) {
        prediction->offset = prediction->stride = (wm_vec){0, 0, 0};
        return;
    }
    if (!right) client->stats.corrections++;
    prediction->offset = wmi_add(hidden(prediction, client->now), wmi_sub(before.pos, prediction->body.pos));
    prediction->offset_at = client->now;
}

wm_body wm_predicted(const wm_client *client) {
    return client->handlers.predict ? client->prediction.body : wm_confirmed(client);
}

wm_body wm_smoothed(const wm_client *client) {
    const wmi_prediction *prediction = &client->prediction;
    wm_body body = wm_predicted(client);
    body.pos = wmi_sub(wmi_add(body.pos, hidden(prediction, client->now)), unshown(prediction, client->now));
    return body;
}
