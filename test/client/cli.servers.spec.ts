// The tests share one server and one directory, and run in order.

import './cli/queries.ts';
import './cli/sagas.ts';
import './cli/configuration.ts';
import './cli/terminal.ts';
