/* Brings a highly available etcd to three voting members: the task functions RemoveLostEtcdMembers and
 * AddEtcdMembers. Each step is read off etcd's own list of members, so a run can be killed anywhere. */
#ifndef TASKS_COMPONENTS_ETCD_MEMBERS_H
#define TASKS_COMPONENTS_ETCD_MEMBERS_H

#include "flow/task.h"

bool etcd_remove_lost_members(flow_attempt *at, flow_error *err);
bool etcd_add_members(flow_attempt *at, flow_error *err);

/* Succeeds once a member can restart without costing the quorum: all three are current and ready, and vote. */
bool etcd_await_all_members(flow_attempt *at, flow_error *err);

/* Whether the seed shows that no member is being added, and that their list is closed. False if it cannot be read. */
bool etcd_members_are_settled(flow_attempt *at);

#endif
