import { parseArgs } from 'node:util';
import { startCluster } from '../support/cluster.ts';
import { startEnvironment } from './overload/environment.ts';
import { runEventStreams } from './overload/event-streams.ts';
import { runHangingCalls, runHangingWebhooks } from './overload/isolation.ts';
import { runJsonShapes } from './overload/json-shapes.ts';
import { runManyUndos } from './overload/many-undos.ts';
import { runConcurrentLargeResponses, runLargeBodies, runLargeResponses, runSharedStart } from './overload/memory.ts';
import { readCpuMicroseconds, readPeakMegabytes } from './usage.ts';

const SCENARIOS = {
  'json-shapes': runJsonShapes,
  'shared-start': runSharedStart,
  'large-responses': runLargeResponses,
  'concurrent-responses': runConcurrentLargeResponses,
  'large-bodies': runLargeBodies,
  'hanging-webhooks': runHangingWebhooks,
  'hanging-calls': runHangingCalls,
  'event-streams': runEventStreams,
  'many-undos': runManyUndos,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: 'string', default: '10' } },
});
const names = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
if (!/^[1-9]\d*$/.test(values.scale) || !names.every((name) => name in SCENARIOS)) {
  console.error(`npm run bench:overload -- [--scale N] [${Object.keys(SCENARIOS).join('] [')}]`);
  process.exit(2);
}

const cluster = await startCluster();
try {
  for (const name of names) {
    const environment = await startEnvironment(cluster);
    const pids = [environment.node.pid];
    const startedAt = performance.now();
    try {
      const summary = await SCENARIOS[name as keyof typeof SCENARIOS](environment, Number(values.scale));
      const statistics = [
        `${((performance.now() - startedAt) / 1000).toFixed(0)} s`,
        `${(readCpuMicroseconds(pids) / 1e6).toFixed(0)} s of CPU`,
        `peak RSS ${readPeakMegabytes(pids).toFixed(0)} MB`,
        `longest event loop delay ${(await environment.readMaxEventLoopDelayMs()).toFixed(0)} ms`,
      ];
      console.log(`${name}: ${summary} (${statistics.join(', ')})`);
    } catch (error) {
      console.error(`${name} failed:`, error, environment.node.getOutput().slice(-3000));
      process.exitCode = 1;
    } finally {
      await environment.close();
    }
  }
} finally {
  await cluster.destroy();
}
