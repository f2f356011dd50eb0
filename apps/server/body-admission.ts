import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { FabricError } from '#errors';
import { HEAP_BUDGET_BYTES, MAX_UNRESERVED_BYTES, type Reservation, TieredByteBudget } from '#runtime/memory';

/** How long a body waits for each of the two budgets before the request gets 503. */
const RESERVATION_TIMEOUT_MS = 10_000;
/** A client that sends nothing for this long loses its connection, so that it releases its reservation. */
const RECEIVE_IDLE_TIMEOUT_MS = 30_000;

/** The reservations of one request. They last until the handler has responded and the connection is done with it. */
class RequestReservations {
  private readonly reservations: Reservation[] = [];
  private readonly disconnect = new AbortController();
  private hasResponded = false;

  constructor({ raw: response }: FastifyReply) {
    const onClose = (): void => {
      this.disconnect.abort();
      this.releaseIfFinished();
    };
    if (response.destroyed) onClose();
    else response.once('close', onClose);
  }

  async reserve(budget: TieredByteBudget, byteCount: number): Promise<Reservation> {
    const signal = AbortSignal.any([this.disconnect.signal, AbortSignal.timeout(RESERVATION_TIMEOUT_MS)]);
    const reservation = await budget.reserve(byteCount, signal).catch(() => {
      const detail = `Other large requests held this node's memory for request bodies for ${RESERVATION_TIMEOUT_MS} ms.`;
      throw new FabricError('OVERLOADED', detail, {
        hint: 'The request had no effect. Send it again after Retry-After.',
      });
    });
    this.reservations.push(reservation);
    this.releaseIfFinished();
    return reservation;
  }

  onResponse(): void {
    this.hasResponded = true;
    this.releaseIfFinished();
  }

  private releaseIfFinished(): void {
    if (!this.hasResponded || !this.disconnect.signal.aborted) return;
    for (const reservation of this.reservations) reservation.release();
  }
}

/**
 * Bounds the memory of request bodies over `MAX_UNRESERVED_BYTES`. A body reserves buffer space before it is read from
 * the socket, and heap space before it is parsed. Multipart uploads stream to disk and reserve nothing.
 */
export class BodyAdmission {
  private readonly bufferBudget = new TieredByteBudget(Math.min(4 * HEAP_BUDGET_BYTES, 256 * 1024 * 1024));
  private readonly heapBudget = new TieredByteBudget();
  private readonly reservationsByRequest = new WeakMap<FastifyRequest, RequestReservations>();

  constructor(
    fastify: FastifyInstance,
    private readonly maxBodyBytes: number,
  ) {
    fastify.addHook('preParsing', (request, reply, payload, done) => {
      const { headers } = request.raw;
      const declaredBytes = headers['transfer-encoding'] ? maxBodyBytes : Number(headers['content-length'] ?? 0);
      if (declaredBytes <= MAX_UNRESERVED_BYTES || /^multipart\/form-data/i.test(headers['content-type'] ?? '')) {
        return done(null, payload);
      }
      // An unknown route requires no API key, so it must not hold a reservation.
      if (request.is404) {
        const detail = `Cannot ${request.method} ${request.url}`;
        return done(new FabricError('NOT_FOUND', detail, { hint: '/docs lists the routes.' }));
      }
      const reservations = new RequestReservations(reply);
      this.reservationsByRequest.set(request, reservations);
      done(null, Readable.from(this.receiveBody(request.raw, declaredBytes, reservations), { objectMode: false }));
    });
    fastify.addHook('onSend', (request, _reply, _payload, done) => {
      this.reservationsByRequest.get(request)?.onResponse();
      done();
    });
  }

  /** Waits until `byteCount` bytes of heap are available for the parsed body. Throws `OVERLOADED` on timeout. */
  async reserveHeap(request: FastifyRequest, byteCount: number): Promise<void> {
    await this.reservationsByRequest.get(request)?.reserve(this.heapBudget, byteCount);
  }

  private async *receiveBody(
    request: IncomingMessage,
    declaredBytes: number,
    reservations: RequestReservations,
  ): AsyncGenerator<Buffer> {
    let receivedBytes = 0;
    let reservation: Reservation | undefined;
    let overloadError: unknown;
    const idleTimer = setTimeout(() => request.destroy(), RECEIVE_IDLE_TIMEOUT_MS);
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        receivedBytes += chunk.length;
        idleTimer.refresh();
        if (receivedBytes > MAX_UNRESERVED_BYTES && !reservation && !overloadError) {
          try {
            reservation = await reservations.reserve(this.bufferBudget, Math.min(declaredBytes, this.maxBodyBytes));
          } catch (error) {
            overloadError = error;
          }
        }
        if (!overloadError) yield chunk;
        else if (receivedBytes > this.maxBodyBytes) break;
      }
      // The body is discarded before the 503, so that the connection can then be closed without a reset. If the
      // connection were reused, the retry would wait with the megabytes of kernel buffer that reading has grown.
      if (overloadError) throw overloadError;
      reservation?.resize(Math.min(receivedBytes, this.maxBodyBytes));
    } finally {
      clearTimeout(idleTimer);
      // Discards the rest of a body that is too large, so that the client can finish sending and read the response.
      request.resume();
    }
  }
}
