import TestSequencer from '@jest/test-sequencer';

// The slowest suites, in start order. I/O-bound suites are interleaved with CPU-bound suites. In `npm test`, only one
// of the first three suites needs the embedded database's template, so the template is built once.
const SLOWEST_SUITES = [
  'conformance/databases',
  'crash/frozen-worker',
  'operations/overload',
  'conformance/pooled-postgres',
  'crash/database-points',
  'console/console',
  'crash/outages',
  'undo-property/',
  'client/package',
  'crash/chaos/chaos',
  'query/load',
  'drivers/postgres/exactly-once',
  'sdks/sdks',
  'connections/',
  'crash/',
  'flow/clock-skew',
  'flow/durability',
  'upgrade/',
  'embedded/embedded-postgres',
  'drivers/s3/',
  'operations/',
  'docs/demo',
  'drivers/file/text',
  'e2e/checkout',
  'drivers/file/',
  'e2e/',
  'simulation/',
];

function getRank({ path }) {
  const rank = SLOWEST_SUITES.findIndex((pathPrefix) => path.replaceAll('\\', '/').includes(`/${pathPrefix}`));
  return rank === -1 ? SLOWEST_SUITES.length : rank;
}

/**
 * Starts the slowest suites first. Without cached timings Jest sorts by file size, and a slow suite could start last
 * and prolong the run.
 */
export default class LongestFirstSequencer extends TestSequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => getRank(a) - getRank(b));
  }
}
