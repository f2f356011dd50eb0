using System.Diagnostics.CodeAnalysis;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>The base class of the errors that a call can fail with.</summary>
public abstract class KiwiFabricException(string message, Exception? cause) : Exception(message, cause)
{
    /// <summary>Set by running or submitting a saga. Resubmitting it with this id cannot run it twice.</summary>
    public string? SagaId { get; internal set; }
}

/// <summary>No complete response arrived. The server may have processed the request.</summary>
public sealed class TransportException(string message, Exception? cause) : KiwiFabricException(message, cause);

/// <summary>A validation issue, with a JSON Pointer to its location in the request.</summary>
[SuppressMessage("Naming", "CA1720", Justification = "The API's problem details use this name.")]
public sealed record Fault(string Pointer, string Detail);

/// <summary>Problem details. There is no code when the response is from a gateway.</summary>
public sealed record Problem(int Status, string? Code, string Detail, string? Hint, IReadOnlyList<Fault>? Errors);

/// <summary>The server returned an error response.</summary>
public class ApiException(Problem problem) : KiwiFabricException($"{problem.Detail} {problem.Hint}".TrimEnd(), null)
{
    public int Status => problem.Status;
    public string? Code => problem.Code;
    public string Detail => problem.Detail;
    public string? Hint => problem.Hint;
    public IReadOnlyList<Fault> Errors => problem.Errors ?? [];

    internal static ApiException FromProblem(Problem problem) => problem.Status switch
    {
        400 or 413 or 415 or 422 => new ValidationException(problem),
        401 => new AuthenticationException(problem),
        403 => new ForbiddenException(problem),
        404 => new NotFoundException(problem),
        409 => new ConflictException(problem),
        _ => new ApiException(problem),
    };
}

/// <summary>400, 413, 415 or 422: the request is invalid.</summary>
public sealed class ValidationException(Problem problem) : ApiException(problem);

/// <summary>401: the API key is invalid or revoked.</summary>
public sealed class AuthenticationException(Problem problem) : ApiException(problem);

/// <summary>403: the API key lacks the required permission.</summary>
public sealed class ForbiddenException(Problem problem) : ApiException(problem);

/// <summary>404: the resource does not exist.</summary>
public sealed class NotFoundException(Problem problem) : ApiException(problem);

/// <summary>409: the name or id is already in use, or the resource's state does not allow the operation.</summary>
public sealed class ConflictException(Problem problem) : ApiException(problem);
