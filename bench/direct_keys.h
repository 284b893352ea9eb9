/* The routing keys of a direct exchange: one binding each, of the lengths that people write. */
#ifndef BENCH_DIRECT_KEYS_H
#define BENCH_DIRECT_KEYS_H

static const char *const direct_keys[] = {
    "info",
    "warning",
    "error",
    "audit",
    "order.created",
    "order.paid",
    "order.shipped",
    "order.cancelled",
    "user.signup",
    "user.deleted",
    "email.send",
    "image.resize",
    "invoice.overdue",
    "inventory.restocked",
    "payment.refund.requested",
    "report.monthly.generate",
};

#endif
