// The cases of each construct share one server.
import './steps/wait.ts';
import './steps/condition.ts';
import './steps/for-each.ts';
import './steps/optional.ts';
import './steps/raw-sql.ts';
import './steps/pivot.ts';
import './steps/validation.ts';
