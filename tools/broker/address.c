#include "address.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool address_is_loopback(const struct address *address)
{
    return address->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
               : ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

struct address_text address_format(const struct address *address)
{
    bool is_v6 = address->any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->any.sa_family,
              is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
              sizeof host);
    struct address_text out;
    snprintf(out.text, sizeof out.text, is_v6 ? "[%s]:%u" : "%s:%u", host,
             ntohs(address->v4.sin_port));
    return out;
}

static bool skip_prefix(const char **text, const char *prefix)
{
    bool has_it = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += has_it ? strlen(prefix) : 0;
    return has_it;
}

const char *endpoint_parse(const char *text, struct endpoint *out)
{
    out->security = skip_prefix(&text, "tls:")     ? SECURITY_TLS
                    : skip_prefix(&text, "plain:") ? SECURITY_PLAIN
                                                   : SECURITY_BY_ADDRESS;
    const char *colon = strrchr(text, ':');
    if (colon == NULL || colon == text)
        return "give HOST:PORT, such as 127.0.0.1:5672 or [::1]:5672, or 'off'";

    const char *port = colon + 1;
    size_t digits = strspn(port, "0123456789");
    if (digits == 0 || digits >= sizeof out->port || port[digits] != '\0' ||
        strtoul(port, NULL, 10) > UINT16_MAX)
        return "a port is a number from 0 to 65535";
    memcpy(out->port, port, digits + 1);

    bool has_brackets = text[0] == '[' && colon[-1] == ']';
    snprintf(out->host, sizeof out->host, "%.*s", (int)(colon - text) - 2 * has_brackets,
             text + has_brackets);
    return has_brackets || strchr(out->host, ':') == NULL
               ? NULL
               : "an IPv6 address goes in brackets, and the only prefixes are tls: and plain:";
}

static void copy_host(uint32_t out[4], const struct address *address)
{
    if (address->any.sa_family == AF_INET6)
        memcpy(out, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
    else
        out[0] = address->v4.sin_addr.s_addr;
}

/* A socket that its process has closed has no inode, and is reported as root's. */
bool peer_is_own_user(const struct address *peer, const struct address *local)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST},
                 {.sdiag_family = (uint8_t)peer->any.sa_family,
                  .sdiag_protocol = IPPROTO_TCP,
                  .id = {.idiag_sport = peer->v4.sin_port,
                         .idiag_dport = local->v4.sin_port,
                         .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    copy_host(request.body.id.idiag_src, peer);
    copy_host(request.body.id.idiag_dst, local);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;

    if (!address_is_loopback(peer) || !address_is_loopback(local))
        return false;
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    bool has_reply = send(fd, &request, sizeof request, 0) == (ssize_t)sizeof request &&
                     recv(fd, &reply, sizeof reply, MSG_DONTWAIT) == (ssize_t)sizeof reply &&
                     reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(fd);
    return has_reply && reply.body.idiag_state == TCP_ESTABLISHED && reply.body.idiag_inode != 0 &&
           reply.body.idiag_uid == geteuid();
}
