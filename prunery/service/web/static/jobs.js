import { follow } from "./live.js";

follow({ seconds: 3 });
