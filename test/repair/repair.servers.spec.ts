// The cases of each feature share one server.
import './cases/pause.ts';
import './cases/search.ts';
import './cases/rerun.ts';
import './cases/bulk-operations.ts';
import './cases/schedules.ts';
