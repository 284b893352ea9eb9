#include "lookup.h"

#include "must.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct question {
    struct endpoint endpoint;
    int fd;
};

static void *answer(void *context)
{
    struct question *question = context;
    struct addrinfo *all = NULL;
    struct found found = {.error = getaddrinfo(question->endpoint.host, question->endpoint.port,
                                               &(struct addrinfo){.ai_flags = AI_NUMERICSERV,
                                                                  .ai_socktype = SOCK_STREAM},
                                               &all)};
    for (struct addrinfo *one = all; one != NULL && found.count < MAX_FOUND_ADDRESSES;
         one = one->ai_next) {
        if (one->ai_addrlen <= sizeof(struct address))
            memcpy(&found.addresses[found.count++], one->ai_addr, one->ai_addrlen);
    }
    if (all != NULL)
        freeaddrinfo(all);
    send(question->fd, &found, sizeof found, MSG_NOSIGNAL);
    close(question->fd);
    free(question);
    return NULL;
}

int lookup_begin(const struct endpoint *endpoint)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    struct question *question = must(malloc(sizeof *question));
    *question = (struct question){*endpoint, ends[1]};
    pthread_t thread;
    int error = pthread_create(&thread, NULL, answer, question);
    if (error == 0) {
        pthread_detach(thread);
        return ends[0];
    }
    free(question);
    close(ends[0]);
    close(ends[1]);
    errno = error;
    return -1;
}

void lookup_read(int fd, struct found *found)
{
    if (recv(fd, found, sizeof *found, 0) != (ssize_t)sizeof *found)
        *found = (struct found){.error = EAI_AGAIN};
}
