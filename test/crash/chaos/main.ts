import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { runChaos } from './chaos.ts';
import { TOTAL_BALANCE } from './transfers.ts';

const MAX_PRINTED_VIOLATIONS = 50;

const { values } = parseArgs({
  options: {
    sagas: { type: 'string', default: '100000' },
    faults: { type: 'string', default: '100' },
    'outage-ms': { type: 'string', default: '60000' },
    seed: { type: 'string', default: String(randomInt(1e9)) },
  },
});
for (const [name, value] of Object.entries(values)) {
  if (!/^\d+$/.test(value)) throw new Error(`--${name} must be a non-negative integer; received "${value}".`);
}
const [sagaCount, faultCount, seed] = [Number(values.sagas), Number(values.faults), Number(values.seed)];
const outageMs = Number(values['outage-ms']);

// `process.exit` runs the exit handlers that stop the servers; termination by a signal does not.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
const logLine = (line: string) => console.log(`${process.uptime().toFixed(1).padStart(7)} s  ${line}`);

logLine(`npm run chaos -- --sagas ${sagaCount} --faults ${faultCount} --outage-ms ${outageMs} --seed ${seed}`);
const { violations, statusCounts, failureCounts, totalBalance, gapCounts, orderCount } = await runChaos({
  sagaCount,
  faultCount,
  seed,
  outageMs,
  includesOrders: true,
  logLine,
});
logLine(`Sagas: ${JSON.stringify(statusCounts)}`);
logLine(`Orders: ${orderCount}`);
logLine(`Gaps, repaired before the audit of effects: ${JSON.stringify(gapCounts)}`);
logLine(`Submissions that had to be repeated: ${JSON.stringify(failureCounts)}`);
logLine(`Total balance: ${TOTAL_BALANCE} before, ${totalBalance} after`);
logLine(`Violations: ${violations.length}`);
for (const violation of violations.slice(0, MAX_PRINTED_VIOLATIONS)) logLine(violation);
process.exitCode = violations.length === 0 ? 0 : 1;
