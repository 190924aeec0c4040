// The chain page: the ring, the stores, sales, stock and an order's way.

import "./chain/sales.js";
import "./chain/stock.js";
import "./chain/stores.js";
import "./chain/way.js";
import { onStores, storeName, stores } from "./shared/stores.js";
import { showUncounted } from "./shared/uncounted.js";
import { raise } from "./shared/view.js";

showUncounted(() => stores);
onStores(() => {
  const down = stores.filter((store) => store.state === "down").map(storeName);
  raise("down", "warn", down.length && `Not answering: ${down.join(", ")}. The figures below lack what is there.`);
});
