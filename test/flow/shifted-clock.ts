import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const buildPreload = (initialShiftMs: number) => `
  const RealDate = Date;
  let shiftMs = ${initialShiftMs};
  process.on('SIGUSR2', () => (shiftMs = Number(require('node:fs').readFileSync(__dirname + '/shift', 'utf8'))));
  globalThis.Date = new Proxy(RealDate, {
    construct: (_, args) => (args.length > 0 ? new RealDate(...args) : new RealDate(RealDate.now() + shiftMs)),
    get: (_, name) => (name === 'now' ? () => RealDate.now() + shiftMs : RealDate[name]),
  });`;

/** Creates an adjustable clock, which replaces `Date` in the nodes that are started with the returned `settings`. */
export function createShiftedClock(initialShiftMs = 0) {
  const directory = mkdtempSync(join(tmpdir(), 'kiwi-clock-'));
  writeFileSync(join(directory, 'preload.cjs'), buildPreload(initialShiftMs));
  return {
    settings: { NODE_OPTIONS: `--require "${join(directory, 'preload.cjs')}"` },
    setTime(time: number, nodes: { sendSignal: (signal: NodeJS.Signals) => unknown }[]) {
      writeFileSync(join(directory, 'shift'), String(time - Date.now()));
      for (const node of nodes) node.sendSignal('SIGUSR2');
    },
    remove: () => rmSync(directory, { recursive: true }),
  };
}
