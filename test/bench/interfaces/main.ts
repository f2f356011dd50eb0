import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { format } from 'prettier';
import { formatCount } from '#client/formatting';
import { computePercentile } from '../measure.ts';
import { CATALOG_FEATURES } from './catalog.ts';
import type { Feature } from './feature.ts';
import { FILE_FEATURES } from './files.ts';
import { OPERATION_FEATURES } from './operations.ts';
import { QUEUE_FEATURES } from './queues.ts';
import { REPAIR_FEATURES } from './repairs.ts';
import { RESOURCE_FEATURES } from './resources.ts';
import { TOOLING_FEATURES } from './tooling.ts';
import { QUERY_FEATURES } from './queries.ts';
import { SAGA_FEATURES } from './sagas.ts';
import { type InterfaceEnvironment, startInterfaceEnvironment } from './environment.ts';

const INTERFACES = ['http', 'sdk', 'cli'] as const;
// The catalog features run last, because the entries that they register are not removed.
const FEATURES = [
  ...SAGA_FEATURES,
  ...OPERATION_FEATURES,
  ...REPAIR_FEATURES,
  ...QUEUE_FEATURES,
  ...QUERY_FEATURES,
  ...FILE_FEATURES,
  ...CATALOG_FEATURES,
  ...TOOLING_FEATURES,
  ...RESOURCE_FEATURES,
];
const FEATURE_NAMES = FEATURES.map(({ name }) => name);

const { values: flags } = parseArgs({
  options: { features: { type: 'string', default: FEATURE_NAMES.join() }, rounds: { type: 'string', default: '3' } },
});
const selectedNames = flags.features.split(',');
const roundCount = Number(flags.rounds);
if (!selectedNames.every((name) => FEATURE_NAMES.includes(name)) || !(roundCount >= 1)) {
  console.error(`npm run bench:interfaces -- [--rounds 3] [--features ${FEATURE_NAMES.join()}]`);
  process.exit(2);
}

/** Returns the duration of one invocation in ms, or undefined if the interface does not support the feature. */
async function measureTrial(
  environment: InterfaceEnvironment,
  { name, unit, setUp }: Feature,
  size: number,
  interfaceName: (typeof INTERFACES)[number],
) {
  const { cli, countItems, ...calls } = await setUp(environment, size);
  const invokeFeature = { ...calls, cli: cli && (() => environment.runCli(cli)) }[interfaceName];
  if (!invokeFeature) return undefined;
  const startedAt = performance.now();
  const response = await invokeFeature();
  const ms = performance.now() - startedAt;
  const itemCount = await countItems(
    interfaceName === 'cli' && cli!.includes('--json') ? JSON.parse(response as string) : response,
  );
  if (itemCount !== size)
    throw new Error(`${name} returned ${itemCount} ${unit} through ${interfaceName}; expected ${size}.`);
  return ms;
}

/** Returns the median duration per interface. The interfaces alternate, so that a temporary slowdown affects all. */
async function measureMedians(environment: InterfaceEnvironment, feature: Feature, size: number) {
  const timesByInterface = INTERFACES.map((): (number | undefined)[] => []);
  for (let roundIndex = 0; roundIndex < roundCount; roundIndex++)
    for (const [index, interfaceName] of INTERFACES.entries())
      timesByInterface[index]!.push(await measureTrial(environment, feature, size, interfaceName));
  return timesByInterface.map((timesMs) =>
    timesMs.includes(undefined) ? undefined : computePercentile(timesMs as number[], 50),
  );
}

async function measureFeature(environment: InterfaceEnvironment, feature: Feature) {
  const { name, baseSize: size, unit } = feature;
  // Untimed warm-up for the JIT compilers of this process and the server.
  for (const interfaceName of ['http', 'sdk'] as const) await measureTrial(environment, feature, size, interfaceName);
  const baseMedians = await measureMedians(environment, feature, size);
  const scaledMedians = await measureMedians(environment, feature, 10 * size);
  const cells = INTERFACES.flatMap((_, index) => [baseMedians[index], scaledMedians[index]]);
  const formattedTimes = cells.map((ms) => ms?.toFixed(ms < 10 ? 1 : 0) ?? 'none');
  console.error(name, ...formattedTimes);
  return [name, `${formatCount(size)} and ${formatCount(10 * size)} ${unit}`, ...formattedTimes];
}

const environment = await startInterfaceEnvironment();
try {
  const rows = [
    ['Feature', 'Sizes', 'HTTP', '10×', 'SDK', '10×', 'CLI', '10×'],
    ['-', '-', ...INTERFACES.flatMap(() => ['-:', '-:'])],
  ];
  for (const feature of FEATURES.filter(({ name }) => selectedNames.includes(name))) {
    try {
      rows.push(await measureFeature(environment, feature));
    } catch (error) {
      console.error(`${feature.name} failed:`, error);
      process.exitCode = 1;
    }
  }
  console.log(await format(rows.map((cells) => `| ${cells.join(' | ')} |`).join('\n'), { parser: 'markdown' }));
  console.log(`Milliseconds, as medians of ${roundCount}. The CLI's include starting Node.`);
  console.log(`${cpus().length} × ${cpus()[0]!.model}, Node ${process.version}`);
} finally {
  await environment.destroy();
}
