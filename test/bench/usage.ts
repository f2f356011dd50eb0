import { readdirSync, readFileSync } from 'node:fs';

/** Linux counts CPU time in hundredths of a second. */
const MICROSECONDS_PER_TICK = 10_000;

/** Returns the CPU time used so far by `pids` and their descendants, including descendants that have exited. */
export function readCpuMicroseconds(pids: number[]): number {
  return sum(listProcessTree(pids).map(({ ticks }) => ticks)) * MICROSECONDS_PER_TICK;
}

/** Returns the CPU time used so far by the whole machine, including steal time. */
export function readMachineCpuMicroseconds(): number {
  const [user, nice, system, , , ...interruptsAndSteal] = readFileSync('/proc/stat', 'latin1')
    .split(/\s+/)
    .slice(1, 9)
    .map(Number);
  return sum([user!, nice!, system!, ...interruptsAndSteal]) * MICROSECONDS_PER_TICK;
}

/** Returns the sum of the peak resident set sizes of `pids` and their running descendants. */
export function readPeakMegabytes(pids: number[]): number {
  return sumMemoryField(pids, /VmHWM:\s*(\d+)/);
}

/** Returns the sum of the current resident set sizes of `pids` and their running descendants. */
export function readResidentMegabytes(pids: number[]): number {
  return sumMemoryField(pids, /VmRSS:\s*(\d+)/);
}

function sumMemoryField(pids: number[], field: RegExp): number {
  return sum(listProcessTree(pids).map(({ pid }) => Number(field.exec(readProcFile(pid, 'status'))?.[1] ?? 0))) / 1024;
}

function listProcessTree(rootPids: number[]) {
  const allProcesses = readdirSync('/proc')
    .map(Number)
    .filter(Number.isInteger)
    .map((pid) => {
      const stat = readProcFile(pid, 'stat');
      // See proc(5). `fields` starts at the third field; the second is the command name, which can contain spaces.
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return { pid, parent: Number(fields[1]), ticks: sum(fields.slice(11, 15).map(Number)) };
    });
  const treeProcesses = allProcesses.filter(({ pid }) => rootPids.includes(pid));
  for (const { pid } of treeProcesses) treeProcesses.push(...allProcesses.filter(({ parent }) => parent === pid));
  return treeProcesses;
}

function readProcFile(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    // The process exited after /proc was listed.
    return '';
  }
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
