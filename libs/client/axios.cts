// The target of the `#axios` import in Node. `require` loads the single-file build of axios, which takes half the time
// of its ES modules.
import axios = require('axios');

export = axios;
