#include <stdlib.h>
#include <string.h>

#include "connection.h"

wmq_piece *wmq_push(wmq_queue *queue, wm_io channel, const uint8_t *data, size_t size) {
    wmq_piece *piece = malloc(sizeof *piece + size);
    if (!piece) return NULL;
    piece->next = NULL;
    piece->channel = channel;
    piece->size = size;
    if (size > 0) memcpy(piece->data, data, size);
    if (queue->first) queue->last->next = piece;
    else queue->first = piece;
    queue->count++;
    return queue->last = piece;
}

void wmq_pop(wmq_queue *queue) {
    wmq_piece *piece = queue->first;
    queue->first = piece->next;
    queue->count--;
    free(piece);
}

void wmq_empty(wmq_queue *queue) {
    while (queue->first) wmq_pop(queue);
}
