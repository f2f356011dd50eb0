import { parseArgs } from 'node:util';
import { runSimulation } from './simulate.ts';

const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, schedules: { type: 'string', default: '100000' } },
});
const { scheduleCount, sagaCount, changeCounts } = runSimulation(Number(values.seed), Number(values.schedules));
console.log(
  `All invariants held in ${scheduleCount} schedules of ${sagaCount} random sagas. State changes:`,
  changeCounts,
);
