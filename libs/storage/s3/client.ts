import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { S3, type S3ClientConfig } from '@aws-sdk/client-s3';
import {
  createProxiedHostCheck,
  createGuardedLookup,
  isInNoProxySubnet,
  readProxySettings,
  toProxyEnv,
} from '#http/client';
import type { BucketAddress } from './address.ts';

export const SOCKET_TIMEOUT_MS = 60_000;
const MAX_SOCKETS = 50;

const checkProxiedHost = createProxiedHostCheck();

const UNSIGNED_CONFIG: S3ClientConfig = {
  credentials: { accessKeyId: '', secretAccessKey: '' },
  signer: { sign: (request) => Promise.resolve(request) },
};

/** If unset, each of these is read from the machine's AWS configuration, and some from instance metadata. */
const NO_AMBIENT_CONFIG: S3ClientConfig = {
  defaultsMode: 'standard',
  ignoreConfiguredEndpointUrls: true,
  useFipsEndpoint: false,
  useDualstackEndpoint: false,
};

export function createS3Client({ endpoint, region, forcePathStyle, credentials }: BucketAddress): S3 {
  const proxy = readProxySettings();
  const isProxied = proxy && !(endpoint !== undefined && isInNoProxySubnet(new URL(endpoint).hostname, proxy));
  const agentOptions = {
    keepAlive: true,
    maxSockets: MAX_SOCKETS,
    lookup: createGuardedLookup(),
    proxyEnv: isProxied ? toProxyEnv(proxy) : undefined,
  };
  const isAmbient = credentials === 'ambient';
  const client = new S3({
    ...(!isAmbient && {
      ...NO_AMBIENT_CONFIG,
      ...(credentials ? { credentials: { ...credentials } } : UNSIGNED_CONFIG),
    }),
    endpoint,
    forcePathStyle,
    region: region ?? ((isAmbient && process.env.AWS_REGION) || 'us-east-1'),
    followRegionRedirects: endpoint === undefined,
    maxAttempts: 3,
    // Many S3-compatible stores reject the newer checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: {
      connectionTimeout: 10_000,
      socketTimeout: SOCKET_TIMEOUT_MS,
      // Given only options, AWS's client sends large uploads through a default agent, without `lookup` or the proxy.
      httpAgent: new HttpAgent(agentOptions),
      httpsAgent: new HttpsAgent(agentOptions),
    },
  });
  if (isProxied) {
    client.middlewareStack.add(
      (next) => async (args) => {
        await checkProxiedHost((args.request as { hostname: string }).hostname);
        return next(args);
      },
      { step: 'finalizeRequest' },
    );
  }
  return client;
}
