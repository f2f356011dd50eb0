import { createBullBoard } from '@bull-board/api';
import { FastifyAdapter } from '@bull-board/fastify';
import type { FastifyInstance } from 'fastify';
import type { SourceQueueRegistry } from '#saga';
import type { ProblemFilter } from './problem.filter.ts';

const BULL_BOARD_PATH = '/admin/queues';
/** Bull Board's page loads a font from another origin, and has no option to disable that. */
const EXTERNAL_LINK_TAG = /<link href="https:[^>]*>/g;

/** Serves Bull Board, the dashboard of the job queues, to API keys with the `operate` scope. */
export async function mountBullBoard(
  fastify: FastifyInstance,
  sourceQueues: SourceQueueRegistry,
  problemFilter: ProblemFilter,
  hasRedis: boolean,
): Promise<void> {
  const serverAdapter = new FastifyAdapter().setBasePath(BULL_BOARD_PATH);
  const { replaceQueues } = createBullBoard({
    queues: [],
    serverAdapter,
    // BullMQ detects workers by their connections, but on PostgreSQL all queues share the same connections.
    options: { uiConfig: { boardTitle: 'Kiwi Fabric', showWorkers: hasRedis } },
  });
  sourceQueues.onQueuesChange(replaceQueues);
  await fastify.register(async (board) => {
    board.addHook('onRoute', (route) => {
      // Bull Board's own handler would turn a missing key into a 500.
      route.errorHandler = (error, _request, reply) => problemFilter.sendProblem(error, reply);
      route.config = { ...route.config, scope: 'operate', allowsBasic: true, showsAllTeams: true };
    });
    board.addHook('onSend', async (_request, reply, payload) => {
      const isHtmlPage = typeof payload === 'string' && String(reply.getHeader('content-type')).startsWith('text/html');
      return isHtmlPage ? payload.replace(EXTERNAL_LINK_TAG, '') : payload;
    });
    await board.register(serverAdapter.registerPlugin(), { prefix: BULL_BOARD_PATH });
  });
}
