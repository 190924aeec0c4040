// The counter page: selling, web orders and returns.

import { handOver, pick, putBack } from "./counter/orders.js";
import { takeBack, takeBackUnreceipted } from "./counter/returns.js";
import { sell } from "./counter/sell.js";
import { workplace } from "./shared/workplace.js";

workplace({ sell, pick, "hand-over": handOver, "put-back": putBack, return: takeBack, "no-receipt": takeBackUnreceipted });
