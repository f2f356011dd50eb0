// The cases of each feature share one server.
import './cases/routes.ts';
import './cases/identity.ts';
import './cases/grants.ts';
import './cases/keys.ts';
