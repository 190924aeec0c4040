// The administrator's page: users, groups and invitations.

import "./admin/invitations.js";
import "./admin/people.js";
