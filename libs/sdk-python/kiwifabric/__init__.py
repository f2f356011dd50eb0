"""The Python client of Kiwi Fabric."""

from .audit import AuditEntry, AuditPage
from .bulk_operations import BulkFailure, BulkOperation, CreatedBulkOperation
from .catalog import Capability, CapabilityColumn, DataSource, SourceTest, VirtualTable, Workbook
from .client import KiwiFabricClient
from .errors import (
    ApiError,
    AuthenticationError,
    ConflictError,
    Fault,
    ForbiddenError,
    KiwiFabricError,
    NotFoundError,
    TransportError,
    ValidationError,
)
from .files import UploadedFile
from .keys import ApiKey, Caller, CreatedApiKey
from .query import Column, QueryResult, SourceSummary
from .resources import ApplyResult, ResourceChange
from .saga_results import (
    Definition,
    Erasure,
    Gap,
    GapPage,
    Lock,
    LockPage,
    Plan,
    SagaPage,
    SagaResult,
    SagaSummary,
    StepResult,
    WaitingFor,
)
from .saga_tests import RowDifference, SagaTestResult, SagaTestRun

__all__ = [
    "ApiError",
    "ApiKey",
    "ApplyResult",
    "AuditEntry",
    "AuditPage",
    "AuthenticationError",
    "BulkFailure",
    "BulkOperation",
    "Caller",
    "Capability",
    "CapabilityColumn",
    "Column",
    "ConflictError",
    "CreatedApiKey",
    "CreatedBulkOperation",
    "DataSource",
    "Definition",
    "Erasure",
    "Fault",
    "ForbiddenError",
    "Gap",
    "GapPage",
    "KiwiFabricClient",
    "KiwiFabricError",
    "Lock",
    "LockPage",
    "NotFoundError",
    "Plan",
    "QueryResult",
    "ResourceChange",
    "RowDifference",
    "SagaPage",
    "SagaResult",
    "SagaSummary",
    "SagaTestResult",
    "SagaTestRun",
    "SourceSummary",
    "SourceTest",
    "StepResult",
    "TransportError",
    "UploadedFile",
    "ValidationError",
    "VirtualTable",
    "WaitingFor",
    "Workbook",
]
