import { parseArgs } from 'node:util';
import { runCrashScenario } from './crash.ts';
import { startTriggerEnvironment } from './environment.ts';

const { values } = parseArgs({
  options: { messages: { type: 'string', default: '10000' }, rounds: { type: 'string', default: '3' } },
});
const messageCount = Number(values.messages);
const environment = await startTriggerEnvironment();
try {
  const reports = await runCrashScenario(environment, messageCount, Number(values.rounds));
  console.table(reports);
  for (const { sagaCount, mismatchedMessageCount, lostPublishCount, repeatedJobCount } of Object.values(reports))
    if (sagaCount !== messageCount || mismatchedMessageCount + lostPublishCount + repeatedJobCount > 0)
      process.exitCode = 1;
} finally {
  await environment.destroy();
}
