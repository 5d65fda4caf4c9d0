/* Asking etcd for its size takes two TLS handshakes for each member, a third of an unchanged reconcile's work. So one
 * that has much room is asked once an hour, for as long as nothing changes and it takes writes. */
#ifndef TASKS_COMPONENTS_ETCD_RESPITE_H
#define TASKS_COMPONENTS_ETCD_RESPITE_H

#include "tasks/components/etcd/pods.h"

/* False also if that cannot be told. */
bool etcd_has_respite(flow_attempt *at);

/* Begins or ends the respite, after a look at the members. That is no change, and a failure only costs the next run a
 * look. */
void etcd_note_room(flow_attempt *at, const etcd_statuses *members);

#endif
