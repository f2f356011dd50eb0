import { Calculator, CircleX, Clock, Cog, Database, Globe, Layers, type LucideIcon, Search, Send } from 'lucide-react';
import type { Gap, Step } from '#client';

type OperationName = Step['operation'];

const MAX_SUMMARY_SQL_LENGTH = 80;

/** How the console presents one kind of step. */
interface OperationView<S> {
  readonly icon: LucideIcon;
  /** Whether a gap's `target` already says what the step does, as an HTTP method and URL do. */
  readonly isTargetSelfDescribing?: boolean;
  /** Returns what `step` does, in a few words. */
  summarizeStep(step: S): string;
  /** Returns the name of the signal that `step` waits for, if any. */
  getSignal?(step: S): string | undefined;
}

const TABLE_OPERATION_VIEW: OperationView<{ operation: string; table: string }> = {
  icon: Database,
  summarizeStep: ({ operation, table }) => `${operation.toLowerCase()} ${table}`,
};

/** Keyed by the SDK's operation type, so that a new operation is a compile error until it has an entry. */
const OPERATION_VIEWS: { [Name in OperationName]: OperationView<Extract<Step, { operation: Name }>> } = {
  insert: TABLE_OPERATION_VIEW,
  update: TABLE_OPERATION_VIEW,
  upsert: TABLE_OPERATION_VIEW,
  delete: TABLE_OPERATION_VIEW,
  execute: TABLE_OPERATION_VIEW,
  rawsql: { icon: Database, summarizeStep: ({ dataSource, table }) => `SQL on ${dataSource ?? table}` },
  restcall: {
    icon: Globe,
    isTargetSelfDescribing: true,
    summarizeStep: ({ actionMethod, actionUrl }) => `${actionMethod ?? 'POST'} ${actionUrl.split('?', 1)[0]}`,
  },
  job: { icon: Cog, summarizeStep: ({ jobName, queue }) => `job ${jobName} on ${queue}` },
  publish: { icon: Send, summarizeStep: ({ queue, exchange }) => `publish to ${queue ?? exchange}` },
  query: { icon: Search, summarizeStep: ({ sql }) => sql.trim().replace(/\s+/g, ' ').slice(0, MAX_SUMMARY_SQL_LENGTH) },
  wait: {
    icon: Clock,
    summarizeStep: ({ signal }) => (signal === undefined ? 'wait' : `wait for ${signal}`),
    getSignal: ({ signal }) => signal,
  },
  subsaga: { icon: Layers, summarizeStep: ({ definition }) => definition ?? 'subsaga' },
  compute: { icon: Calculator, summarizeStep: () => 'compute' },
  fail: { icon: CircleX, summarizeStep: ({ message }) => (typeof message === 'string' ? `fail: ${message}` : 'fail') },
};

export function summarizeStep(step: Step): string {
  return getOperationView(step).summarizeStep(step);
}

export function getOperationIcon(step: Step): LucideIcon {
  return getOperationView(step).icon;
}

export function getAwaitedSignal(step: Step): string | undefined {
  return getOperationView(step).getSignal?.(step);
}

/** Returns what the step of `gap` does, such as "update stock". */
export function describeGapAction(gap: Gap): string {
  return getOperationView(gap).isTargetSelfDescribing ? gap.target : `${gap.operation} ${gap.target}`;
}

/** The server accepts an operation's name in any letter case, and the editor renders steps as they were typed. */
function getOperationView({ operation }: { operation: string }): OperationView<Step> {
  return OPERATION_VIEWS[operation.toLowerCase() as OperationName] as OperationView<Step>;
}
