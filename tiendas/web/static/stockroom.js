// The stockroom page: deliveries, counts, losses and transfers.

import { afterLoading, find } from "./shared/dom.js";
import { showUncounted } from "./shared/uncounted.js";
import { workplace } from "./shared/workplace.js";
import { count, receive, writeOff } from "./stockroom/shelves.js";
import { send, transfers } from "./stockroom/transfers.js";

const chosen = workplace({ receive, count, "write-off": writeOff, send, transfers });
afterLoading(() => find("#store").addEventListener("change", showUncounted(() => [chosen()].filter(Boolean))));
