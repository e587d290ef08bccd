/* An app for service.image. It counts each UE's tasks and keeps a running hash of their outputs, so a task
 * that is lost, repeated or reordered changes every later result. docs/containers.md has the contract. */
#define _GNU_SOURCE
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef EXTRA_STATE_BYTES
#define EXTRA_STATE_BYTES 0
#endif
#define MOST_UES 1000000

/* It holds no pointers, so its bytes are what splitbed saves and moves. */
struct state {
    uint64_t seen, hash;
    unsigned char extra[EXTRA_STATE_BYTES + 1];
};

static struct state *states[MOST_UES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The app itself. `task` is JSON, which is hashed as it stands. */
static int handle(struct state *state, const char *task, char *result) {
    unsigned char *extra = &state->extra[state->seen++ * 4099 % sizeof state->extra];
    state->hash ^= *extra;
    for (; *task; task++) state->hash = (state->hash ^ (unsigned char)*task) * 0x100000001b3;
    *extra = state->hash;
    return sprintf(result, "{\"seen\":%" PRIu64 ",\"hash\":\"%016" PRIx64 "\"}", state->seen, state->hash);
}

static void answer(int client, int status, const void *body, size_t size) {
    char head[80];
    size_t head_size = sprintf(head, "HTTP/1.1 %d \r\nContent-Length: %zu\r\n\r\n", status, size);
    if (writev(client, (struct iovec[]){{head, head_size}, {(void *)body, size}}, 2) < 0) perror("answer");
}

static struct state *state_of(unsigned ue) {
    if (!states[ue] && !(states[ue] = calloc(1, sizeof(struct state)))) abort();
    return states[ue];
}

static void route(int client, const char *request, const char *body, size_t size) {
    char method[8], part[8], result[80];
    unsigned ue;
    if (!strncmp(request, "GET /ready ", 11)) {
        answer(client, 200, "", 0);
    } else if (sscanf(request, "%7s /ues/%u/%7s", method, &ue, part) != 3 || ue >= MOST_UES) {
        answer(client, 404, "", 0);
    } else if (!strcmp(part, "tasks") && !strcmp(method, "POST")) {
        answer(client, 200, result, handle(state_of(ue), body, result));
    } else if (!strcmp(part, "state") && !strcmp(method, "GET")) {
        answer(client, 200, state_of(ue), sizeof(struct state));
    } else if (!strcmp(part, "state") && !strcmp(method, "PUT") && size == sizeof(struct state)) {
        memcpy(state_of(ue), body, size);
        answer(client, 200, "", 0);
    } else if (!strcmp(part, "state") && !strcmp(method, "DELETE")) {
        free(states[ue]);
        states[ue] = NULL;
        answer(client, 200, "", 0);
    } else {
        answer(client, 400, "", 0);
    }
}

/* One connection's requests. Keeping it open spares splitbed from giving the state back before each task. */
static void *serve(void *argument) {
    int client = (intptr_t)argument;
    FILE *input = fdopen(client, "r");
    char request[256], header[256];
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (int whole = 1; whole && fgets(request, sizeof request, input);) {
        size_t size = 0;
        while (fgets(header, sizeof header, input) && strcmp(header, "\r\n"))
            if (!strncasecmp(header, "Content-Length:", 15)) size = strtoul(header + 15, NULL, 10);
        char *body = size < SIZE_MAX ? malloc(size + 1) : NULL;
        if ((whole = body && fread(body, 1, size, input) == size)) {
            body[size] = 0;
            pthread_mutex_lock(&lock);
            route(client, request, body, size);
            pthread_mutex_unlock(&lock);
        }
        free(body);
    }
    fclose(input);
    return NULL;
}

int main(void) {
    int port = atoi(getenv("PORT") ? getenv("PORT") : "8000"), server = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, _exit);
    setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(server, (struct sockaddr *)&address, sizeof address) || listen(server, 16)) {
        perror("tally");
        return 1;
    }
    fprintf(stderr, "tally listens on port %d\n", port);
    for (pthread_t thread;;) {
        intptr_t client = accept(server, NULL, NULL);
        if (client >= 0 && !pthread_create(&thread, NULL, serve, (void *)client)) pthread_detach(thread);
    }
}
