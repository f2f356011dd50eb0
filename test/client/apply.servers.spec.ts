// The tests share one server and one directory, and run in order.

import './apply/changes.ts';
import './apply/pruning.ts';
import './apply/documents.ts';
